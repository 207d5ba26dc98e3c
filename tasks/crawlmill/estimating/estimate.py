"""Runs the recipe on a sample, and scales what it measured."""

import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crawlmill.assets.pins import Pin
from crawlmill.engine.records import Marker
from crawlmill.engine.runner import Progress, Runner
from crawlmill.engine.state import State
from crawlmill.errors import InputError
from crawlmill.estimating.fleet import Volume, dollars, instance_hours, shape_of
from crawlmill.estimating.prices import load_prices
from crawlmill.estimating.sampling import Sample, take_sample
from crawlmill.pipeline.local import PathLike, input_names
from crawlmill.pipeline.planning import make_plan, pin_assets
from crawlmill.pipeline.steps import LAYOUT, READ
from crawlmill.recipe.loading import load_recipe
from crawlmill.recipe.schema import STAGES, Recipe
from crawlmill.report.status import status
from crawlmill.sources.listing import COMMON_CRAWL, InputFile, list_inputs
from crawlmill.storage import open_store

# What deduplication removed from Dolma 3's 38.7 billion filtered documents: documents, and for substring, bytes.
PUBLISHED_REMOVAL, PUBLISHED_DOCUMENTS = {"exact": 0.67, "minhash": 0.23, "substring": 0.14}, 38.7e9
TIMING_ERROR, DISK_ERROR = 0.2, 0.3  # Besides the sample's own, for a machine's moods and the overhead of small files.


class Range(NamedTuple):
    low: float
    expected: float
    high: float

    @staticmethod
    def around(value: float, error: float) -> "Range":
        return Range(value / (1 + error), value, value * (1 + error))

    def times(self, other: "Range") -> "Range":
        return Range(*(mine * theirs for mine, theirs in zip(self, other, strict=True)))

    def shown(self, digits: int | None = None) -> dict[str, float]:
        return {name: round(value, digits) for name, value in self._asdict().items()}


def _total(ranges: Sequence[Range]) -> Range:
    return Range(*map(math.fsum, zip(Range(0, 0, 0), *ranges, strict=True)))


def _run_sample(
    recipe: Recipe, pins: dict[str, Pin], files: list[InputFile], folder: Path, progress: Progress | None
) -> State:
    """On one core, as a worker would. A sample cannot meet a mix's budget, and is not to be held back."""
    release = recipe.release.model_copy(update={"max_removal": dict.fromkeys(STAGES, 1.0)})
    recipe = recipe.model_copy(update={"stages": [s for s in recipe.stages if s != "mix"], "release": release})
    state = State(open_store(str(folder)), make_plan(recipe, pins, files))
    with Runner(state, 1, progress) as runner:
        runner.run()
    return state


def _scaled(sample: Sample, values: Sequence[float]) -> Range:
    """How many times the sample's total the input has. Tails are heavy, so the range is three standard errors."""
    measured, widths = np.array(values, float), np.array(sample.stands_for)
    unseen = max(1 - widths.sum() / sample.input_bytes, 0)
    spread = np.linalg.norm(measured - widths * measured.sum() / widths.sum()) / max(measured.sum(), 1e-9)
    error = math.hypot(spread * unseen**0.5 if len(widths) > 3 else unseen / 2, sample.input_error)
    return Range.around(sample.input_bytes / widths.sum(), 3 * error)


def _kept_beyond_sample(stage: str, seen: float, sampled: float, expected: float) -> Range:
    """The share that a stage keeps of what it would keep at the sample's rate.

    A sample seldom holds both copies of a page. So removal is taken to rise from the sample's rate to the published
    one, as the square of the logarithm of the growth in documents. The range runs from no rise to a much earlier one.
    """
    way = math.log(max(expected / sampled, 1)) / math.log(PUBLISHED_DOCUMENTS / sampled) if sampled else 0
    growth = max(PUBLISHED_REMOVAL.get(stage, 0) - seen, 0)
    return Range(*(1 - growth * min(rise, 1) / max(1 - seen, 1e-9) for rise in (2 * way, way**2, 0)))


def estimate(
    inputs: PathLike | Sequence[PathLike],
    *,
    recipe: PathLike = "dolma3",
    overrides: Sequence[str] = (),
    stages: Sequence[str] | None = None,
    crawl_root: PathLike = COMMON_CRAWL,
    limit_files: int | None = None,
    sample_bytes: int | None = None,
    prices: PathLike | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What `run` would give and cost with the same options. Each figure has `low`, `expected` and `high`."""
    given, price_list = input_names(inputs, limit_files, sample_bytes), load_prices(prices)
    settings = load_recipe(os.fspath(recipe), overrides, stages)
    pins, files = pin_assets(settings), list_inputs(given, os.fspath(crawl_root))[:limit_files]
    with tempfile.TemporaryDirectory() as scratch:
        sample = take_sample(files, Path(scratch), sample_bytes)
        filled = [InputFile(f.name, str(f), files[0].dump) for f in sample.files if f.stat().st_size]
        if not filled:
            raise InputError("The sample holds no whole record. Raise --sample-bytes.")
        state = _run_sample(settings, pins, filled, Path(scratch, "sample"), progress)
        # What a run costs whatever its size shows in one that is smaller still.
        fewer = _run_sample(settings, pins, filled[len(filled) // 2 :][:1], Path(scratch, "fewer"), None)
        model = _Model(sample, state, fewer)

    volume = Volume(
        len(files),
        model.stages[0]["docs_in"]["expected"],
        model.text_bytes.expected,
        model.release_text_bytes.expected,
        model.release_bytes.expected,
        model.buckets,
        settings.release.file_bytes,
    )
    shape = shape_of(make_plan(settings, pins, files[:1]).steps, volume, price_list)
    speeds = sorted(price_list.vcpu_speed, reverse=True)
    hours = Range(
        *(instance_hours(cpu, speed, shape, price_list) for cpu, speed in zip(model.cpu, speeds, strict=True))
    )
    monthly = price_list.s3.dollars_a_gb_month / 1e9
    return {
        "files": len(files),
        "input_bytes": round(sample.input_bytes),
        "sample_bytes": round(sum(sample.stands_for)),
        "stages": model.stages,
        "tokens": model.tokens and model.tokens.shown(),
        "cpu_seconds": model.cpu.shown(2),
        "disk_bytes": model.disk_bytes.shown(),
        "release_bytes": model.release_bytes.shown(),
        "instance_type": price_list.instance_type,
        "tasks": shape.tasks,
        "requests": shape.reads + shape.writes,
        "instance_hours": hours.shown(2),
        "dollars": Range(*(dollars(value, shape, price_list) for value in hours)).shown(2),
        "storage_dollars_a_month": Range(
            *(size * monthly for size in _total([model.disk_bytes, model.release_bytes]))
        ).shown(2),
        "assumed_removal": model.assumed,
    }


class _Model:
    """The sample's funnel, time and files, at the size of the input."""

    def __init__(self, sample: Sample, state: State, fewer: State) -> None:
        found = status(state)
        read = {marker.notes["file"]: marker for marker in state.seal(READ).markers}
        markers = [read.get(file.name) for file in sample.files]

        def scale(measure: Any) -> Range:
            return _scaled(sample, [measure(marker) if marker else 0 for marker in markers])

        by_text = scale(lambda marker: sum(marker.notes["text_bytes"]))
        text_bytes = state.seal(LAYOUT).markers[0].notes["text_bytes"]
        share = fewer.seal(LAYOUT).markers[0].notes["text_bytes"] / max(text_bytes, 1)
        least_cpu = {stage["name"]: stage["cpu_seconds"] for stage in status(fewer)["stages"]}
        self.stages: list[dict[str, Any]] = []
        self.assumed: dict[str, dict[str, float]] = {}
        self.text_bytes = by_text.times(Range(*[text_bytes] * 3))
        documents, cpu, sizes = scale(lambda marker: marker.tallies["extract"].docs_in), [], []
        for stage in found["stages"]:
            name, reaching, entering = stage["name"], by_text, documents
            fixed = 0.0
            if name in ("extract", "filter"):
                reaching = scale(lambda marker, name=name: marker.cpu_seconds.get(name, 0))
                documents = scale(lambda marker, name=name: marker.tallies[name].docs_out)
            elif share < 0.5:
                fixed = min(
                    max((least_cpu[name] - share * stage["cpu_seconds"]) / (1 - share), 0), stage["cpu_seconds"]
                )
            if name in PUBLISHED_REMOVAL:
                seen = 1 - stage["docs_out"] / max(stage["docs_in"], 1)
                seen = found.get("bytes_cut", 0) / max(text_bytes, 1) if name == "substring" else seen
                kept = _kept_beyond_sample(name, seen, stage["docs_in"], stage["docs_in"] * documents.expected)
                self.assumed[name] = Range(*(1 - (1 - seen) * value for value in reversed(kept))).shown(3)
                by_text, documents = by_text.times(kept), documents if name == "substring" else documents.times(kept)
            growing = reaching.times(Range.around(stage["cpu_seconds"] - fixed, TIMING_ERROR))
            cpu.append(_total([growing, Range.around(fixed, TIMING_ERROR)]))
            sizes.append(reaching.times(Range.around(_stored_bytes(state, name), DISK_ERROR)))
            counts = {
                key: factor.times(Range(*[stage[key]] * 3)).shown()
                for key, factor in (("docs_in", entering), ("docs_out", documents))
            }
            self.stages.append({"name": name, **counts, "cpu_seconds": cpu[-1].shown(2)})

        def scaled(value: float, error: float = 0) -> Range:
            return by_text.times(Range.around(value, error))

        self.cpu, self.tokens = _total(cpu), scaled(found["tokens"]) if "tokens" in found else None
        self.disk_bytes = _total([*sizes, scaled(_stored_bytes(state, "release"), DISK_ERROR)])
        copies: list[Marker] = state.seal("release.copy").markers
        self.release_bytes = scaled(sum(file.size for marker in copies for file in marker.files.values()), DISK_ERROR)
        last = state.seal(state.steps["documents.files"].needs[-1]).markers
        self.release_text_bytes = scaled(sum(marker.notes.get("bytes_kept", text_bytes) for marker in last))
        self.buckets = len(state.seal("documents.files").markers[0].notes["files_in_folder"]) or 1


def _stored_bytes(state: State, stage: str) -> int:
    markers = (marker for step in state.plan.steps if step.stage == stage for marker in state.seal(step.name).markers)
    return sum(file.size for marker in markers for file in marker.files.values() if file.path.startswith("work/"))
