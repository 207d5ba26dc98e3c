"""The factory of the DAG for each dump."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, Param, TaskGroup, XComArg, get_parsing_context

from crawlmill.pipeline.steps import every_step
from crawlmill_airflow import run_tasks
from crawlmill_airflow.discovery import registered_dumps
from crawlmill_airflow.operators import BatchOperator
from crawlmill_airflow.sensors import PLAN_TASK, StepGate
from crawlmill_airflow.settings import DAG_PREFIX, POOL, Deployment, load_deployment


def dump_dags() -> list[DAG]:
    deployment = load_deployment()
    # To run one task, Airflow needs only that task's DAG.
    if wanted := get_parsing_context().dag_id:
        return [dump_dag(wanted.removeprefix(DAG_PREFIX), deployment)]
    return [dump_dag(dump, deployment) for dump in sorted({*deployment.listed_dumps(), *registered_dumps()})]


def _form() -> dict[str, Any]:
    lines: dict[str, Any] = {"type": ["null", "array"], "items": {"type": "string"}}
    return {
        "recipe": Param(
            None, type=["null", "string"], description="A built-in recipe or a file. Empty: the deployment's."
        ),
        "overrides": Param(None, **lines, description="key.path=value, one a line."),
        "limit_files": Param(None, type=["null", "integer"], minimum=1, description="Read only the first files."),
        "skip_files": Param(None, **lines, description="Damaged files to publish without, one a line."),
    }


def dump_dag(dump: str, deployment: Deployment) -> DAG:
    """Every step that a recipe can have is here; those that a run's recipe lacks are skipped."""
    retrying = {"retries": deployment.retries, "retry_delay": timedelta(seconds=deployment.retry_seconds)}
    with DAG(
        DAG_PREFIX + dump,
        description=f"{dump} to mixed training tokens",
        schedule=None,
        params=_form(),
        default_args=retrying | {"trigger_rule": "none_failed"},
        max_active_runs=1,
        max_active_tasks=deployment.max_tasks,
        is_paused_upon_creation=False,  # It has no schedule, so it runs only when asked.
        tags={"crawlmill"},
    ) as dag:
        before: Any = PythonOperator(
            task_id=PLAN_TASK, python_callable=run_tasks.plan, op_args=[dump], show_return_value_in_logs=False
        )
        steps = every_step()
        groups = {stage: TaskGroup(stage) for stage in dict.fromkeys(step.stage for step in steps)}
        for step, following in zip(steps, [*(step.name for step in steps[1:]), None], strict=True):
            name, group = task_name(step.name, step.stage), groups[step.stage]
            shards = BatchOperator.partial(
                task_id=name, task_group=group, pool=POOL, map_index_template="{{ task.shard_label }}"
            )
            gate = StepGate(
                task_id=f"{name}_gate",
                task_group=group,
                step=step.name,
                following=following,
                poke_interval=deployment.poll_seconds,
            )
            shards.expand_kwargs(XComArg(before)) >> gate
            before = gate
        outlets = [Asset(name=dag.dag_id), Asset(name=run_tasks.RELEASES)]
        publish = PythonOperator(task_id="publish", python_callable=run_tasks.publish, outlets=outlets)
        # As a teardown it runs even if the run is failed by hand, and its success cannot turn a failed run green.
        (
            before
            >> publish
            >> PythonOperator(task_id="sweep", python_callable=run_tasks.sweep, op_args=[dump]).as_teardown()
        )
    return dag


def task_name(step: str, stage: str) -> str:
    """A step's task within its stage's group."""
    return step.removeprefix(f"{stage}.").replace(".", "_")
