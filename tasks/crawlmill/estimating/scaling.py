"""From a sample's counts, time and files to those of the whole input."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from crawlmill.engine.records import Marker
from crawlmill.engine.state import State
from crawlmill.estimating.sampling import Sample
from crawlmill.pipeline.steps import LAYOUT, READ
from crawlmill.report.status import status

# What deduplication removed from Dolma 3's 38.7 billion filtered documents: documents, and for substring, bytes.
PUBLISHED_REMOVAL, PUBLISHED_DOCUMENTS = {"exact": 0.67, "minhash": 0.23, "substring": 0.14}, 38.7e9
TIMING_ERROR, DISK_ERROR = 0.2, 0.3  # Besides the sample's own: a machine's speed varies, and small files weigh more.


class Range(NamedTuple):
    low: float
    expected: float
    high: float

    @staticmethod
    def around(value: float, error: float = 0) -> "Range":
        return Range(value / (1 + error), value, value * (1 + error))

    @staticmethod
    def total(ranges: Iterable["Range"]) -> "Range":
        return Range(*map(math.fsum, zip(Range(0, 0, 0), *ranges, strict=True)))

    def times(self, other: "Range | float", error: float = 0) -> "Range":
        factors = other if isinstance(other, Range) else Range.around(other, error)
        return Range(*(mine * theirs for mine, theirs in zip(self, factors, strict=True)))

    def shown(self, digits: int | None = None) -> dict[str, float]:
        return {name: round(value, digits) for name, value in self._asdict().items()}


def _kept_beyond_sample(stage: str, seen: float, sampled: float, expected: float) -> Range:
    """The share that a stage keeps of what it would keep at the sample's rate.

    A sample seldom holds both copies of a page. So removal is taken to rise from the sample's rate to the published
    one, as the square of the logarithm of the growth in documents. The range runs from no rise to a much earlier one.
    """
    way = math.log(max(expected / sampled, 1)) / math.log(PUBLISHED_DOCUMENTS / sampled) if sampled else 0
    growth = max(PUBLISHED_REMOVAL[stage] - seen, 0)
    return Range(*(1 - growth * min(rise, 1) / max(1 - seen, 1e-9) for rise in (2 * way, way**2, 0)))


def _text_bytes(state: State) -> int:
    return int(state.seal(LAYOUT).markers[0].notes["text_bytes"])


class Scaled:
    """`fewer` is a run on part of the sample, which shows what a stage costs whatever its input."""

    def __init__(self, sample: Sample, state: State, fewer: State) -> None:
        self._sample, self._state, self._fewer, self._found = sample, state, fewer, status(state)
        # How many times the sample's documents, and its text, reach the stage at hand.
        self._documents = self._scale(lambda marker: marker.tallies["extract"].docs_in)
        self._text = self._scale(lambda marker: sum(marker.notes["text_bytes"]))
        self.text_bytes = self._text.times(_text_bytes(state))
        self.assumed: dict[str, dict[str, float]] = {}
        self.cpu = self.disk_bytes = Range(0, 0, 0)
        self.stages = [self._through(stage) for stage in self._found["stages"]]

        self.tokens = self._text.times(self._found["tokens"]) if "tokens" in self._found else None
        self.disk_bytes = Range.total([self.disk_bytes, self._text.times(self._stored("release", "work/"), DISK_ERROR)])
        self.release_bytes = self._text.times(self._stored("release", "releases/"), DISK_ERROR)
        last = state.seal(state.steps["documents.files"].needs[-1]).markers
        self.release_text_bytes = self._text.times(sum(m.notes.get("bytes_kept", _text_bytes(state)) for m in last))
        self.buckets = len(state.seal("documents.files").markers[0].notes["files_in_folder"]) or 1

    def _scale(self, measure: Callable[[Marker], float]) -> Range:
        """How many times the sample's total the input has. Tails are heavy, so the range is three standard errors."""
        read = {marker.notes["file"]: measure(marker) for marker in self._state.seal(READ).markers}
        measured, widths = (
            np.array([read.get(f.name, 0) for f in self._sample.files]),
            np.array(self._sample.stands_for),
        )
        unseen = max(1 - widths.sum() / self._sample.input_bytes, 0)
        spread = np.linalg.norm(measured - widths * measured.sum() / widths.sum()) / max(measured.sum(), 1e-9)
        error = math.hypot(spread * unseen**0.5 if len(widths) > 3 else unseen / 6, self._sample.input_error)
        return Range.around(float(self._sample.input_bytes / widths.sum()), 3 * error)

    def _through(self, stage: dict[str, Any]) -> dict[str, Any]:
        name, entering, work, fixed = stage["name"], self._documents, self._text, self._fixed_cpu(stage)
        if name in ("extract", "filter"):
            work, fixed = self._scale(lambda marker: marker.cpu_seconds.get(name, 0)), 0
            self._documents = self._scale(lambda marker: marker.tallies[name].docs_out)
        if name in PUBLISHED_REMOVAL:
            self._assume_duplicates(stage)
        cpu = Range.total([work.times(stage["cpu_seconds"] - fixed, TIMING_ERROR), Range.around(fixed, TIMING_ERROR)])
        self.cpu = Range.total([self.cpu, cpu])
        self.disk_bytes = Range.total([self.disk_bytes, work.times(self._stored(name, "work/"), DISK_ERROR)])
        counts = {"docs_in": entering.times(stage["docs_in"]), "docs_out": self._documents.times(stage["docs_out"])}
        return {"name": name, **{key: count.shown() for key, count in counts.items()}, "cpu_seconds": cpu.shown(2)}

    def _fixed_cpu(self, stage: dict[str, Any]) -> float:
        share = _text_bytes(self._fewer) / max(_text_bytes(self._state), 1)
        least = next(other["cpu_seconds"] for other in status(self._fewer)["stages"] if other["name"] == stage["name"])
        return (
            float(np.clip((least - share * stage["cpu_seconds"]) / (1 - share), 0, stage["cpu_seconds"]))
            if share < 0.5
            else 0
        )

    def _assume_duplicates(self, stage: dict[str, Any]) -> None:
        name, seen = stage["name"], sum(stage["dropped"].values()) / max(stage["docs_in"], 1)
        if name == "substring":
            seen = self._found.get("bytes_cut", 0) / max(_text_bytes(self._state), 1)
        kept = _kept_beyond_sample(name, seen, stage["docs_in"], stage["docs_in"] * self._documents.expected)
        self.assumed[name] = Range(*(1 - (1 - seen) * share for share in reversed(kept))).shown(3)
        self._text = self._text.times(kept)
        if name != "substring":
            self._documents = self._documents.times(kept)

    def _stored(self, stage: str, folder: str) -> int:
        steps = (step for step in self._state.plan.steps if step.stage == stage)
        files = (
            file for step in steps for marker in self._state.seal(step.name).markers for file in marker.files.values()
        )
        return sum({file.path: file.size for file in files if file.path.startswith(folder)}.values())
