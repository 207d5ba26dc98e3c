import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import crawlmill
from crawlmill.sample.demo import DUMP, sample_crawl, write_missing
from crawlmill.storage import open_store

SHARED = Path(__file__).parents[2] / "shared"
COMMAND = [sys.executable, "-m", "crawlmill"]
GPT2 = "hf://openai-community/gpt2/tokenizer.json"
# Small enough that the sample crawl takes several shards and partitions.
SPREAD = ["layout.shard_bytes=100000", "layout.partitions=3"]
SPILLING = "layout.bin_bytes=400"  # Every global step then works through many bins on disk.
TIERS = "partition.tiers={high: 19, medium_high: 18, medium: 12, medium_low: 7, low: 0}"
DEDUP = ["exact", "minhash", "substring"]


def require(present, reason):
    """Skip a test whose tools are absent, except in CI, which must have them."""
    if not present:
        (pytest.fail if os.environ.get("CRAWLMILL_FULL_TESTS") else pytest.skip)(reason)


def write_crawl(root, **options):
    write_missing(open_store(str(root)), sample_crawl(**{"pages": 60} | options))
    return root


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run_dump(crawl, out, *overrides, **options):
    return crawlmill.run(DUMP, out, recipe="starter", crawl_root=crawl, overrides=overrides, **options)


def run_files(files, folder, stages="extract", *overrides, **options):
    options = {"recipe": "starter", "workers": 2} | options
    return crawlmill.run(files, folder / "out", stages=stages.split(","), overrides=overrides, **options)


def run_texts(texts, folder, stages, *overrides, **options):
    """Run on texts whose ids are their positions. Earlier ones are more recent, and so survive."""
    rows = [{"id": number, "text": text, "created": 2_000_000_000 - number} for number, text in enumerate(texts)]
    files = [write_jsonl(folder / f"in/{part}.jsonl", rows[part::3]) for part in range(min(3, len(rows)))]
    return run_files(files, folder, stages, *overrides, **options)


def month(folder, number, texts, *overrides, **options):
    """The dataset `m<number>`, of texts by id. Later months are newer, and so within one are earlier texts."""
    pairs = texts.items() if isinstance(texts, dict) else texts
    rows = [{"id": name, "text": text, "created": 10**9 + 10**6 * number - n} for n, (name, text) in enumerate(pairs)]
    options = {"name": f"m{number}", "stages": DEDUP, "recipe": "starter"} | options
    return crawlmill.run(
        write_jsonl(folder / f"in/{number}.jsonl", rows), folder / "out", overrides=overrides, **options
    )


def run_archive(data, folder, *overrides, stages="extract", name="pages.warc.gz"):
    (folder / name).write_bytes(data)
    return run_files(folder / name, folder, stages, *overrides)


def texts_by_id(dataset):
    return {int(document["id"]): document["text"] for document in dataset.documents()}


def texts_by_url(dataset):
    return {document["metadata"]["url"]: document["text"] for document in dataset.documents()}


def reasons_by_url(dataset):
    return {row["url"]: row["reason"] for row in dataset.dropped()}


def release_files(dataset, data_only=False):
    store, folder = dataset.state.store, dataset.manifest().folder
    paths = [path for path in store.sizes(folder) if not data_only or "/" in path[len(folder) + 1 :]]
    return dict(zip((path[len(folder) + 1 :] for path in paths), store.map(store.read, paths), strict=True))


def release_folder(dataset):
    return Path(dataset.uri, dataset.manifest().folder)


class StepsRun:
    """A progress callback that records how many units of each step were run."""

    def __init__(self):
        self.units = {}

    def __call__(self, step, done, total):
        self.units.setdefault(step.name, total - done)

    @property
    def stages(self):
        return {name.partition(".")[0] for name in self.units}


def words(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(3, 8))) for _ in range(count)]


def noise(seed, size):
    """Text of an exact size that repeats nothing."""
    return " ".join(words(seed, size))[: size - 1] + "x"


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def copy_of(folder, destination):
    return Path(shutil.copytree(folder, destination))
