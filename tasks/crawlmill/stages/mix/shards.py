"""Writes the mix out as shuffled token files of about equal size."""

import numpy as np
import pyarrow as pa

from crawlmill.corpus.layout import LAYOUT, group
from crawlmill.corpus.tables import TEXT, column, seeded_hashes
from crawlmill.corpus.token_files import decode_index, index_path, index_rows, publish_tokens
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.kernels.strings import buffers, strings
from crawlmill.stages.mix.plan import TOKENS

PLAN = "mix.plan"
COPIES = pa.schema(
    [("place", pa.uint64()), ("tokens", pa.large_binary()), ("id", TEXT), ("path", TEXT), ("line", pa.int64())]
)
FIRST_PURPOSE = 16  # Each entry of the list hashes ids differently, so the copies of a document land apart.


def _scatterers(inputs: Inputs) -> list[int]:
    files = inputs.published(TOKENS, PLAN)
    return group([files[path].size for path in inputs.notes(PLAN)["paths"]], inputs.notes(LAYOUT)["shard_bytes"])


def scatterer_count(inputs: Inputs) -> int:
    return max(_scatterers(inputs), default=0) + 1


def shard_count(inputs: Inputs) -> int:
    return max(int(-(-inputs.notes(PLAN)["mix"]["delivered"] // inputs.settings["shard_tokens"])), 1)


def scatter(unit: Unit) -> None:
    files, paths, shards = unit.published(TOKENS, PLAN), unit.notes(PLAN)["paths"], shard_count(unit)
    with sender(unit, COPIES, shards, compress=True) as rows:
        for entry in np.flatnonzero(np.array(_scatterers(unit)) == unit.index).tolist():
            data = np.frombuffer(unit.read(files[paths[entry]]), np.uint8)
            _, ends, ids, origins, lines = zip(*decode_index(unit.read(files[index_path(paths[entry])])), strict=True)
            tokens = strings(data, np.array([0, *ends]) * (len(data) // ends[-1])).view(pa.large_binary())
            places = seeded_hashes(pa.array(ids, TEXT), unit.settings["seed"], FIRST_PURPOSE + entry)
            rows.send(places % np.uint64(shards), place=places, tokens=tokens, id=ids, path=origins, line=lines)


def write(unit: Unit) -> None:
    table, tokenizer = receive(unit, "mix.scatter", COPIES).sort_by("place"), unit.notes(TOKENS)["tokenizer"]
    if len(table):
        data, offsets = buffers(column(table, "tokens"))
        lengths = (np.diff(offsets) // np.dtype(tokenizer["dtype"]).itemsize).tolist()
        rows = index_rows(zip(lengths, *(table[name].to_pylist() for name in ("id", "path", "line")), strict=True))
        publish_tokens(unit, f"mix/shards/part-{unit.index:05}-{tokenizer['name']}.npy", data.tobytes(), rows)
