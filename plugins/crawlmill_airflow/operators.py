"""Runs one batch of units. Its markers are the only proof that it succeeded."""

import socket
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from crawlmill.engine.records import Marker, Tally, fingerprint
from crawlmill.pipeline.batches import PERMANENT_FAILURE, Batch
from crawlmill_airflow.aws import connected
from crawlmill_airflow.history import Attempt, History, now
from crawlmill_airflow.links import MarkersLink, WorkerLogLink
from crawlmill_airflow.settings import Deployment, require_ready

if TYPE_CHECKING:
    from crawlmill_airflow.fleets.ec2 import Ec2Fleet
    from crawlmill_airflow.fleets.local import LocalWorker

SPOT_TRIES = 2  # Later tries are on demand, so that interruptions cannot starve a batch.
CAPACITY_WAITS = 60
LOG_LINES = 500


def run_tags(dag_id: str, run_id: str) -> dict[str, str]:
    return {"dag": dag_id, "run": fingerprint(run_id)}


def _spending_refusal(history: History, step: str, deployment: Deployment) -> str | None:
    run = history.run()
    if (cap := run.params.get("max_dollars") if run else deployment.max_dollars) is None:
        return None
    if unpriced := deployment.unpriced():
        return f"The spending cap cannot be kept, because `prices` lacks {', '.join(unpriced)}."
    if (spent := history.spent(step)) >= cap:
        return (
            f"This run has spent ${spent:,.2f} and its cap is ${cap:,.2f}, so nothing more is launched. "
            "To go on, trigger a new run, which has its own max_dollars and reuses finished work."
        )
    return None


class BatchOperator(BaseOperator):
    operator_extra_links = (WorkerLogLink(), MarkersLink())

    def __init__(self, *, pointer: list[Any], label: str, **options: Any) -> None:
        """`pointer` is a Batch's fields."""
        super().__init__(**options)
        self.pointer, self.shard_label = pointer, label
        self._local: LocalWorker | None = None

    @property
    def batch(self) -> Batch:
        return Batch(*self.pointer)

    def execute(self, context: Context, event: object = None, waits: int = 0) -> None:
        deployment, batch = connected(), self.batch
        history = History(batch.dataset, context["run_id"])
        # An earlier attempt's instance is ended, not adopted: its trigger may be ending it already.
        earlier = history.attempts(batch.step, batch.start)
        fleet = None
        if deployment.executor == "ec2":
            from crawlmill_airflow.fleets.ec2 import Ec2Fleet

            for instance in (fleet := Ec2Fleet(deployment)).terminate_tagged(self._batch_tag()):
                self.log.info("Ended %s, left by an earlier attempt.", instance)
        history.stop_open_attempts(earlier)

        markers, pending = batch.survey(batch.state())
        if not pending:
            self.log.info("Already done; nothing is launched.")
            return self._show_counts(markers)
        require_ready(deployment)
        self.log.info("%d of %d units are to do.", len(pending), batch.end - batch.start)
        attempt = Attempt(
            id=str(context["ti"].id),
            step=batch.step,
            start=batch.start,
            end=batch.end,
            label=self.shard_label,
            started=now(),
        )
        if fleet:
            if refusal := _spending_refusal(history, batch.step, deployment):
                attempt.outcome, attempt.cause, attempt.ended = "failed", refusal, attempt.started
                history.save_attempt(attempt)
                raise AirflowFailException(refusal)
            return self._launch(
                context, deployment, fleet, history, attempt, waits, may_use_spot=len(earlier) < SPOT_TRIES
            )
        return self._run_here(deployment, history, attempt)

    def _batch_tag(self) -> dict[str, str]:
        return {"batch": f"{self.dag_id}/{self.batch.step}/{self.batch.start}"}

    def _launch(
        self,
        context: Context,
        deployment: Deployment,
        fleet: "Ec2Fleet",
        history: History,
        attempt: Attempt,
        waits: int,
        may_use_spot: bool,
    ) -> None:
        from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

        from crawlmill_airflow.fleets.ec2 import NoCapacity, lifetime
        from crawlmill_airflow.triggers import InstanceTrigger

        workers = deployment.workers_for(attempt.step)
        user_data = fleet.user_data(self.batch.command(), history.store.address(history.log_path(attempt.id)), workers)
        tags = run_tags(self.dag_id, context["run_id"]) | self._batch_tag()
        try:
            spot = workers.spot and may_use_spot
            attempt.machine, attempt.spot = fleet.launch(f"{attempt.id}-{waits}", user_data, workers, tags, spot)
            attempt.instance_type, attempt.hourly_price = (
                workers.instance_type,
                deployment.hourly_prices().get(workers.instance_type),
            )
            history.save_attempt(attempt)
        except NoCapacity as error:
            if waits == CAPACITY_WAITS:
                raise
            self.log.warning("%s Waiting, without using up a retry.", error)
            pause = TimeDeltaTrigger(timedelta(seconds=deployment.retry_seconds))
            self.defer(trigger=pause, method_name="execute", kwargs={"waits": waits + 1})
        except BaseException:
            fleet.terminate_tagged(self._batch_tag())
            raise
        self.log.info(
            "Launched %s, %s, %s.", attempt.machine, workers.instance_type, "spot" if attempt.spot else "on demand"
        )
        trigger = InstanceTrigger(
            attempt.machine, time.time(), time.time() + lifetime(workers).total_seconds(), deployment.poll_seconds
        )
        self.defer(
            trigger=trigger,
            method_name="instance_ended",
            kwargs={"attempt_id": attempt.id},
            timeout=2 * lifetime(workers),
        )

    def instance_ended(self, context: Context, event: dict[str, Any], attempt_id: str) -> None:
        from crawlmill_airflow.fleets.ec2 import Ec2Fleet

        fleet, history = Ec2Fleet(connected()), History(self.batch.dataset, context["run_id"])
        fleet.terminate_tagged(self._batch_tag())
        attempt = next(a for a in history.attempts(self.batch.step, self.batch.start) if a.id == attempt_id)
        attempt.ended, lines = datetime.fromtimestamp(event["ended"], UTC), history.log(attempt_id).splitlines()
        for line in lines[-LOG_LINES:]:
            self.log.info("worker: %s", line)
        self._conclude(history, attempt, lines, f"The instance ended without a log ({event['reason']}).")

    def _run_here(self, deployment: Deployment, history: History, attempt: Attempt) -> None:
        from crawlmill_airflow.fleets.local import LocalWorker

        attempt.machine, lines = f"{deployment.executor} on {socket.gethostname()}", []
        history.save_attempt(attempt)
        self._local = LocalWorker(deployment, f"{deployment.name}-{fingerprint(self._batch_tag())}")
        for line in self._local.run(self.batch.command(), deployment.workers_for(attempt.step).max_hours):
            self.log.info("worker: %s", line)
            lines.append(line)
        attempt.ended = now()
        history.store.write(history.log_path(attempt.id), [f"{line}\n".encode() for line in lines])
        self._conclude(history, attempt, lines, "")

    def on_kill(self) -> None:
        if self._local:
            self._local.stop()

    def _conclude(self, history: History, attempt: Attempt, lines: list[str], without_log: str) -> None:
        markers, pending = self.batch.survey(self.batch.state())
        errors = [number for number, line in enumerate(lines) if line.startswith("Error: ")]
        cause = (
            "\n".join(lines[errors[-1] : -1] if errors else lines[-3:])[:4000].removeprefix("Error: ") or without_log
        )
        attempt.outcome, attempt.cause = ("failed", cause) if pending else ("success", "")
        history.save_attempt(attempt)
        self._show_counts(markers)
        if pending:
            permanent = lines and lines[-1].endswith(f": {PERMANENT_FAILURE}")
            failure = AirflowFailException if permanent else AirflowException
            raise failure(f"{len(pending)} of {len(pending) + len(markers)} units are not done. {cause}")

    def _show_counts(self, markers: dict[int, Marker]) -> None:
        for stage in dict.fromkeys(stage for marker in markers.values() for stage in marker.tallies):
            tally = Tally.total(marker.tallies[stage] for marker in markers.values() if stage in marker.tallies)
            self.log.info("%s: %d in, %d out, dropped %s", stage, tally.docs_in, tally.docs_out, tally.dropped)
        for warning in (warning for marker in markers.values() for warning in marker.warnings):
            self.log.warning("%s", warning)
