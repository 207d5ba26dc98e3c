"""An Airflow DAG for each pool in the deployment's settings."""

from crawlmill_airflow.dump_dag import pool_dags

globals().update({dag.dag_id: dag for dag in pool_dags()})
