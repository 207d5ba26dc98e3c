"""Connected components of a graph that is spread over hash partitions.

A row says that a node has a label; nodes that share a label are connected. A `contract` step joins the labels of each
node, and those labels are the nodes of the next, smaller graph. A component that has shrunk to one node goes no
further. Once the graph fits in one unit, `connect` gives each node its root, and `expand` steps carry the roots back.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from crawlmill.corpus.layout import partition_count, shard_count
from crawlmill.corpus.partitions import bin_bytes, bin_count, by_key, partition_of
from crawlmill.corpus.tables import SHARD_BITS, leaders, numbers, repeated, run_starts
from crawlmill.engine.shuffle import receive_bins, receive_each, sender, sent_bytes
from crawlmill.engine.spill import Spill
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.kernels.jit import I64
from crawlmill.stages.minhash.clusters import components

# `via` is where the node's root is to go: at first a document, later some node of the bin that asks.
LABELS = pa.schema([("node", pa.int64()), ("label", pa.int64()), ("via", pa.int64())])
ROOTS = pa.schema([("node", pa.int64()), ("root", pa.int64()), ("via", pa.int64())])
ALONE = -1  # The label of a node that only asks for its root.
SCRAMBLE = 0x9E3779B97F4A7C15


def _last_with_units(inputs: Inputs, steps: list[str]) -> str:
    return next(step for step in reversed(steps) if inputs.markers(step))


def answering_step(inputs: Inputs) -> str:
    """Of `connect` and the `expand` steps so far, the one that sent the roots."""
    return _last_with_units(inputs, inputs.settings["answers"])


def contracting_count(inputs: Inputs) -> int:
    """No units, if the graph is small enough already."""
    return partition_count(inputs) if sent_bytes(inputs, inputs.step.needs[-1]) > bin_bytes(inputs) else 0


def expanding_count(inputs: Inputs) -> int:
    return len(inputs.markers(inputs.settings["undoes"]))


def _handles(table: pa.Table) -> tuple[I64, I64, I64]:
    """The nodes and labels of the rows that have one, in order of node, and for each its node's first label."""
    nodes, labels = numbers(table, "node"), numbers(table, "label")
    rows = np.flatnonzero(labels != ALONE)
    rows = rows[np.argsort(nodes[rows])]
    return nodes[rows], labels[rows], labels[rows][leaders(nodes[rows])]


def _label_bins(unit: Unit, step: str) -> Iterator[pa.Table]:
    return receive_bins(unit, step, LABELS, by_key("node"), bin_count(unit, step))


def contract(unit: Unit) -> None:
    # Joined labels take the name of the least. In a new random order at each level, long chains shrink too.
    factor = pow(SCRAMBLE, len(unit.settings["graphs"]), 1 << 64)
    scramble, unscramble = (np.uint64(number).astype(np.int64) for number in (factor, pow(factor, -1, 1 << 64)))
    with sender(unit, LABELS, partition_count(unit)) as rows:
        for table in _label_bins(unit, unit.settings["graphs"][-1]):
            nodes, labels, handles = _handles(table)
            labels, names = (ids * unscramble for ids in components(labels * scramble, handles * scramble))
            names[~repeated(names)] = ALONE
            rows.send(partition_of(unit, labels), node=labels, label=names, via=nodes[:1].repeat(len(labels)))


def _answer(unit: Unit, rows: Spill, table: pa.Table, nodes: I64, roots: I64, to_shards: bool) -> None:
    """Send each asker its node's root. `nodes` is sorted; one that is not among them is its own root."""
    asked, via = numbers(table, "node"), numbers(table, "via")
    order = np.argsort(asked) if to_shards else np.lexsort((via, asked))
    order = order[run_starts(asked[order], via[order])]
    asked, via, answers = asked[order], via[order], asked[order]
    if len(nodes):
        places = np.minimum(nodes.searchsorted(asked), len(nodes) - 1)
        answers = np.where(nodes[places] == asked, roots[places], asked)
    rows.send(via >> SHARD_BITS if to_shards else partition_of(unit, via), node=asked, root=answers, via=via)


def connect(unit: Unit) -> None:
    source = _last_with_units(unit, graphs := unit.settings["graphs"])
    to_shards = source == graphs[0]

    def partitions() -> Iterator[pa.Table]:
        for target in range(partition_count(unit)):
            yield pa.concat_tables([LABELS.empty_table(), *receive_each(unit, source, target)])

    # Read twice, so that only the links are ever held all at once.
    found = components(*np.concatenate([np.stack(_handles(table)[:2]) for table in partitions()], axis=1))
    with sender(unit, ROOTS, shard_count(unit) if to_shards else partition_count(unit)) as rows:
        for table in partitions():
            _answer(unit, rows, table, *found, to_shards)


def expand(unit: Unit) -> None:
    graphs = unit.settings["graphs"]
    to_shards = len(graphs) == 1
    answers = receive_bins(unit, answering_step(unit), ROOTS, by_key("via"), bin_count(unit, graphs[-1]))
    with sender(unit, ROOTS, shard_count(unit) if to_shards else partition_count(unit)) as rows:
        for table, known in zip(_label_bins(unit, graphs[-1]), answers, strict=True):
            nodes, _, handles = _handles(table)
            known = known.sort_by("node")
            places = numbers(known, "node").searchsorted(handles)
            assert np.array_equal(numbers(known, "node")[places], handles), "a label came back without its root"
            _answer(unit, rows, table, nodes, numbers(known, "root")[places], to_shards)
