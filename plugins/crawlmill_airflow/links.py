"""Buttons on a task that lead to its worker's log and to its markers."""

from typing import Any
from urllib.parse import urlencode

from airflow.sdk import BaseOperatorLink, conf


def _page(page: str, operator: Any, ti_key: Any) -> str:
    query = urlencode(
        {"run": ti_key.run_id, "step": operator.batch.step, "start": operator.batch.start, "end": operator.batch.end}
    )
    return (
        f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}/crawlmill/dumps/{ti_key.dag_id}/{page}?{query}"
    )


class WorkerLogLink(BaseOperatorLink):
    name = "Worker log"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return _page("log", operator, ti_key)


class MarkersLink(BaseOperatorLink):
    name = "Markers"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return _page("markers", operator, ti_key)
