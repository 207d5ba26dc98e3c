"""Waits for an instance without holding a worker slot."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from crawlmill_airflow.settings import load_deployment

if TYPE_CHECKING:
    from crawlmill_airflow.fleets.ec2 import Ec2Fleet

UNKNOWN_SECONDS = 300  # EC2 may take this long to admit that a new instance exists.


class InstanceTrigger(BaseTrigger):
    """Fires when the instance has ended or its time is up. Times are absolute, so they survive a restart."""

    def __init__(self, instance: str, launched: float, deadline: float, poll_seconds: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.instance, self.launched, self.deadline, self.poll_seconds = instance, launched, deadline, poll_seconds

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("instance", "launched", "deadline", "poll_seconds")
        return f"{__name__}.InstanceTrigger", {name: getattr(self, name) for name in names}

    @cached_property
    def _fleet(self) -> "Ec2Fleet":
        from crawlmill_airflow.fleets.ec2 import Ec2Fleet

        return Ec2Fleet(load_deployment())

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while not (reason := await sync_to_async(self._ending, thread_sensitive=False)()):
            await asyncio.sleep(self.poll_seconds * random.uniform(0.8, 1.2))
        yield TriggerEvent({"reason": reason, "ended": time.time()})

    def _ending(self) -> str | None:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            state, reason = self._fleet.state(self.instance)
            if state not in ("pending", "running", "unknown"):
                return reason or state
            if state == "unknown" and time.time() > self.launched + UNKNOWN_SECONDS:
                return "EC2 no longer knows the instance"
        except (BotoCoreError, ClientError) as error:
            self.log.warning("Cannot see %s for now: %s", self.instance, error)
        return "its lifetime ran out" if time.time() > self.deadline else None

    async def on_kill(self) -> None:
        """A user cleared or failed the task. Unlike `cleanup`, this is not called when the triggerer restarts."""
        await sync_to_async(lambda: self._fleet.terminate([self.instance]), thread_sensitive=False)()
