"""Finds new Common Crawl dumps, gives each a DAG, and starts it once."""

import json
from datetime import UTC, datetime
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Param, Variable, get_current_context, task
from airflow.sdk.exceptions import AirflowRuntimeError, AirflowSkipException

from crawlmill.errors import InputError
from crawlmill.sources.listing import dump_id, list_inputs
from crawlmill.storage import read_uri
from crawlmill_airflow.aws import connected
from crawlmill_airflow.settings import DAG_PREFIX, checked_dump, load_deployment, require_ready

# Airflow Variables. The first is read whenever DAGs are parsed, which is why it is not kept in S3.
REGISTERED, SEEN = "crawlmill_dumps", "crawlmill_seen_dumps"
RUN_ID = "discovered"


def registered_dumps() -> list[str]:
    return list(Variable.get(REGISTERED, default=[], deserialize_json=True))


def _add(variable: str, dumps: list[str]) -> None:
    Variable.set(
        variable, sorted({*Variable.get(variable, default=[], deserialize_json=True), *dumps}), serialize_json=True
    )


def published_dumps(collinfo: str) -> list[str]:
    try:
        return [dump for entry in json.loads(read_uri(collinfo)) if (dump := dump_id(entry["id"].strip()))]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{collinfo} is not a JSON list of crawls with ids: {error!r}.") from None


def find_new_dumps() -> list[str]:
    """Register the dumps that are new, or asked for as a backfill, and whose listing is there."""
    if not load_deployment().discovery.enabled:
        raise AirflowSkipException("discovery.enabled is false in the deployment's settings.")
    require_ready(deployment := connected())
    published, seen = published_dumps(deployment.discovery.collinfo), Variable.get(SEEN, None, deserialize_json=True)
    if not published:
        raise InputError(f"{deployment.discovery.collinfo} lists no dumps.")
    if seen is None:  # The first look: what is there already is the back catalogue.
        _add(SEEN, seen := published)
    backfill = [checked_dump(text) for text in get_current_context()["params"]["backfill"] or () if text.strip()]
    ready = []
    for dump in sorted({*published} - {*seen} | {*backfill}):
        try:
            list_inputs([dump], deployment.crawl_root)
            ready.append(dump)
        except InputError as error:
            if dump in backfill:
                raise
            print(f"{dump} is left for the next look: {error}")
    _add(REGISTERED, ready)
    return ready


def _has_dag(dump: str) -> bool:
    try:
        return bool(get_current_context()["ti"].get_dag(DAG_PREFIX + dump))
    except AirflowRuntimeError:
        return False


def discovery_dag() -> DAG:
    deployment = load_deployment()
    backfill = Param(
        None, type=["null", "array"], items={"type": "string"}, description="Older dumps to start, one a line."
    )
    with DAG(
        f"{DAG_PREFIX}discovery",
        description="Starts each new Common Crawl dump once",
        schedule=deployment.discovery.schedule,
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        catchup=False,
        params={"backfill": backfill},
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={"crawlmill"},
    ) as dag:

        @task.sensor(mode="reschedule", poke_interval=deployment.poll_seconds, timeout=3600)
        def wait_for_dag(dump: str) -> bool:
            return _has_dag(dump)

        @task(trigger_rule="none_failed")
        def remember(dumps: list[str] | None) -> None:
            """Only now, so that a failure before this point is tried again at the next look."""
            if dumps:
                _add(SEEN, list(dumps))

        dumps: Any = task(find_new_dumps)()
        start = TriggerDagRunOperator.partial(
            task_id="start", trigger_run_id=RUN_ID, logical_date=None, skip_when_already_exists=True
        )
        (
            wait_for_dag.expand(dump=dumps)
            >> start.expand(trigger_dag_id=dumps.map(lambda dump: DAG_PREFIX + dump))
            >> remember(dumps)
        )
    return dag
