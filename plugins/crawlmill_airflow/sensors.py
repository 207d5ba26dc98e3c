"""The gate between two steps."""

from typing import Any

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue

from crawlmill.engine.state import State
from crawlmill.pipeline.batches import Batch, batches, seal_if_done
from crawlmill.storage import open_store
from crawlmill_airflow.aws import connected
from crawlmill_airflow.history import History
from crawlmill_airflow.settings import Deployment

PLAN_TASK = "plan"
MISSING_SHOWN = 20


def planned_state(context: Context) -> State:
    dataset, plan = context["ti"].xcom_pull(task_ids=PLAN_TASK, key="plan")
    return State.open(open_store(dataset), plan)


def batches_of(state: State, step: str, deployment: Deployment) -> list[Batch]:
    return batches(state, step, deployment.workers_for(step).units_per_task, deployment.max_tasks)


def pointers(state: State, step: str | None, deployment: Deployment) -> list[dict[str, Any]]:
    """The arguments of a step's mapped tasks."""
    return [
        {"pointer": list(batch), "label": batch.label(state)}
        for batch in (batches_of(state, step, deployment) if step else ())
    ]


class StepGate(BaseSensorOperator):
    """Opens when every unit that the plan has for a step has its marker, and returns the next step's batches."""

    def __init__(self, *, step: str, following: str | None, **options: Any) -> None:
        super().__init__(mode="reschedule", timeout=3600, **options)
        self.step, self.following = step, following

    def poke(self, context: Context) -> PokeReturnValue:
        deployment, state = connected(), planned_state(context)
        if self.step in state.steps and (missing := seal_if_done(state, self.step)):
            shards = [
                f"#{number} ({batch.label(state)})"
                for number, batch in enumerate(batches_of(state, self.step, deployment))
                if missing.intersection(range(batch.start, batch.end))
            ]
            self.log.warning(
                "%s lacks %d units, in %d shards: %s. Clear those tasks to run them.",
                *(self.step, len(missing), len(shards), ", ".join(shards[:MISSING_SHOWN])),
            )
            return PokeReturnValue(False)
        History(state.store.uri, context["run_id"]).close_step(self.step)
        return PokeReturnValue(True, pointers(state, self.following, deployment))
