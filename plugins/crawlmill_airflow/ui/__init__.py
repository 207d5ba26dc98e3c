"""The Crawlmill pages in the Airflow UI."""
