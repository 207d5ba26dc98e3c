"""The price file."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from crawlmill.assets.fetch import BUNDLED
from crawlmill.recipe.base import Positive, Settings, unknown
from crawlmill.recipe.loading import explain, merge, read_mapping

PRICES = BUNDLED / "configs/prices.yaml"
Price = Annotated[float, Field(ge=0)]
Speed = Annotated[float, Field(gt=0)]


class Instance(Settings):
    vcpus: Positive
    dollars_an_hour: Price


class S3(Settings):
    dollars_a_gb_month: Price
    dollars_a_thousand_writes: Price
    dollars_a_thousand_reads: Price


class Prices(Settings):
    instances: dict[str, Instance]
    s3: S3
    instance_type: str
    vcpu_speed: tuple[Speed, Speed, Speed]
    boot_minutes: Price
    units_per_task: Positive
    max_tasks: Positive

    @model_validator(mode="after")
    def _is_priced(self) -> Self:
        if self.instance_type not in self.instances:
            raise ValueError(f"instance_type: {unknown('instance', self.instance_type, self.instances)}")
        return self


def load_prices(path: str | os.PathLike[str] | None = None) -> Prices:
    """A user's file needs only what differs from the bundled one."""
    try:
        return Prices.model_validate(merge(read_mapping(PRICES), read_mapping(Path(path)) if path else {}))
    except ValidationError as error:
        raise explain(error, path or PRICES) from None
