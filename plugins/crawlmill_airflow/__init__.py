"""Runs Crawlmill on Airflow 3. All stage logic stays in `crawlmill`."""
