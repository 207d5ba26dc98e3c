"""List each shard's anchors; find those that repeat; send their snippets to one worker each; mark; cut."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.corpus.layout import group, partition_count, partition_of, shard_count
from crawlmill.corpus.shard import Shard, remainder
from crawlmill.corpus.tables import NEWEST_FIRST, RECENCY, SHARD_BITS, column, leaders, numbers, recency, runs
from crawlmill.corpus.verdicts import write_verdicts
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.unit import Unit
from crawlmill.kernels.spans import take_spans
from crawlmill.kernels.strings import buffers, strings
from crawlmill.recipe.schema import Substring
from crawlmill.stages.substring.anchors import find_anchors
from crawlmill.stages.substring.cuts import is_stub, merged, plan_cuts
from crawlmill.stages.substring.repeats import HELD, MARKED, find_repeats

_SPAN = [("doc", pa.int64()), ("start", pa.int32()), ("end", pa.int32())]
ANCHORS = pa.schema([("anchor", pa.int64()), *_SPAN])
SNIPPETS = pa.schema([("anchor", pa.int64()), *_SPAN[:2], *RECENCY, ("snippet", pa.large_binary())])
MARKS = pa.schema([*_SPAN, ("state", pa.int8())])
SUFFIX_ARRAY_BYTES = 4 << 20  # Small arrays stay in the processor's cache.


def list_anchors(unit: Unit) -> None:
    with sender(unit, ANCHORS, partition_count(unit)) as rows:
        for batch in Shard(unit, unit.index).with_text():
            anchor, text, start, end = find_anchors(*buffers(column(batch, "text")), unit.settings["min_length"]).T
            rows.send(partition_of(unit, anchor), anchor=anchor, doc=numbers(batch, "doc")[text], start=start, end=end)


def match_anchors(unit: Unit) -> None:
    table = receive(unit, "substring.anchors", ANCHORS)
    ordered = np.sort(numbers(table, "anchor"))
    table = table.filter(pc.is_in(table["anchor"], pa.array(ordered[1:][ordered[1:] == ordered[:-1]])))
    with sender(unit, ANCHORS, shard_count(unit)) as rows:
        rows.send(numbers(table, "doc") >> SHARD_BITS, **{name: table[name] for name in ANCHORS.names})


def gather_snippets(unit: Unit) -> None:
    shard, wanted = Shard(unit, unit.index), receive(unit, "substring.match", ANCHORS).sort_by("doc")
    docs = numbers(wanted, "doc")
    with sender(unit, SNIPPETS, partition_count(unit), compress=True) as rows:
        for batch in shard.with_text(shard.documents.take(shard.rows_of(np.unique(docs)))):
            batch_docs = numbers(batch, "doc")
            here = wanted[docs.searchsorted(batch_docs[0]) : docs.searchsorted(batch_docs[-1], side="right")]
            owners = batch_docs.searchsorted(numbers(here, "doc"))
            data, offsets = buffers(column(batch, "text"))
            spans = take_spans(data, offsets[owners] + numbers(here, "start"), offsets[owners] + numbers(here, "end"))
            rows.send(
                partition_of(unit, numbers(here, "anchor")),
                **{name: here[name] for name in ("anchor", "doc", "start")},
                **recency(batch.select(["date", "id"]).take(owners)),
                snippet=strings(*spans).view(pa.large_binary()),
            )


def mark_repeats(unit: Unit) -> None:
    table = receive(unit, "substring.gather", SNIPPETS)
    order = pc.sort_indices(table, [("anchor", "ascending"), *NEWEST_FIRST, ("start", "ascending")]).to_numpy()
    anchors, docs, starts = (numbers(table, name)[order] for name in ("anchor", "doc", "start"))
    places = (leaders(docs) << 31) + starts
    firsts = np.flatnonzero(leaders(anchors) == np.arange(len(anchors)))
    sizes = np.add.reduceat(np.diff(buffers(column(table, "snippet"))[1])[order], firsts)
    bounds = [*firsts.tolist(), len(anchors)]
    with sender(unit, MARKS, shard_count(unit)) as rows:
        for first, last in runs(np.array(group(sizes.tolist(), SUFFIX_ARRAY_BYTES))):
            chunk = slice(bounds[first], bounds[last])
            snippets = column(table, "snippet").take(order[chunk])
            options = unit.settings["min_length"], unit.settings["keep"] == "one"
            snippet, start, end, state = find_repeats(snippets, anchors[chunk], places[chunk], *options).T
            doc, base = docs[chunk][snippet], starts[chunk][snippet]
            rows.send(doc >> SHARD_BITS, doc=doc, start=base + start, end=base + end, state=state)


def cut(unit: Unit) -> None:
    settings, shard = Substring.model_validate(unit.settings["substring"]), Shard(unit, unit.index)
    spans = receive(unit, "substring.mark", MARKS).sort_by([("doc", "ascending"), ("start", "ascending")])
    docs, starts, ends, states = (numbers(spans, name) for name in MARKS.names)
    marked = np.unique(docs[states == MARKED])
    verdicts: list[tuple[Any, ...]] = []
    for batch in shard.with_text(shard.documents.take(shard.rows_of(marked))):
        for doc, text in zip(batch["doc"].to_pylist(), batch["text"].cast(pa.large_binary()).to_pylist(), strict=True):
            own = slice(*docs.searchsorted([doc, doc + 1]))
            marks, held = (
                merged(zip(starts[own][chosen].tolist(), ends[own][chosen].tolist(), strict=True), 0)
                for chosen in (states[own] == MARKED, states[own] == HELD)
            )
            cuts = plan_cuts(text, marks, settings)
            left = remainder(text, edges := [*itertools.chain(*cuts)])
            dropped = cuts and (is_stub(len(text), cuts, marks, held, settings) or not left.decode().strip())
            verdicts.append(
                (doc, "stub_after_cuts" if dropped else None, [*itertools.chain(*marks)], edges or None, len(left))
            )
            unit.marker.notes["bytes_cut"] = unit.marker.notes.get("bytes_cut", 0) + len(text) - len(left)
    names = ("doc", "reason", "marks", "cuts", "text_bytes")
    write_verdicts(unit, shard, **{name: [verdict[i] for verdict in verdicts] for i, name in enumerate(names)})
