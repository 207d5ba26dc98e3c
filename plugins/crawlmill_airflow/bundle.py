"""Lets Airflow load the DAGs that ship in the wheel."""

from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle


class CrawlmillBundle(LocalDagBundle):
    def __init__(self, **options: Any) -> None:
        super().__init__(path=str((Path(__file__).parent / "dags").resolve()), **options)
