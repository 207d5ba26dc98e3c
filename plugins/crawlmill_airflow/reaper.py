"""The last defence against instances left running."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

from crawlmill_airflow.settings import DAG_PREFIX, load_deployment


def end_overdue_instances() -> list[str]:
    from crawlmill_airflow.fleets.ec2 import Ec2Fleet

    deployment = load_deployment()
    # Not tied to `enabled` or `executor`: instances may be left from before those were changed.
    if not deployment.ec2.subnets:
        raise AirflowSkipException("This deployment has no EC2 settings.")
    return Ec2Fleet(deployment).terminate_overdue()


def reaper_dag() -> DAG:
    with DAG(
        f"{DAG_PREFIX}reaper",
        description="Ends this deployment's instances that have outlived their lifetime",
        schedule="*/15 * * * *",
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={"crawlmill"},
    ) as dag:
        task(end_overdue_instances)()
    return dag
