"""The Airflow DAGs that find new dumps and end overdue instances."""

from crawlmill_airflow.discovery import discovery_dag
from crawlmill_airflow.reaper import reaper_dag

discovery, reaper = discovery_dag(), reaper_dag()
