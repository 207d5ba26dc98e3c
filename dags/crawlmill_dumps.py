"""An Airflow DAG for each Common Crawl dump."""

from crawlmill_airflow.dump_dag import dump_dags

globals().update({dag.dag_id: dag for dag in dump_dags()})
