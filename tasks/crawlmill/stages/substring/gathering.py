"""Sends the text around each repeated anchor to the partition that will compare it, but no more of it than need be."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawlmill.corpus.layout import partition_count
from crawlmill.corpus.partitions import partition_of
from crawlmill.corpus.precedence import BEST_FIRST, precedence
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import column, from_parquet, numbers, to_parquet
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.spill import Spill
from crawlmill.engine.unit import Unit
from crawlmill.kernels.jit import I64, Bytes
from crawlmill.kernels.spans import take_spans
from crawlmill.kernels.strings import buffers, offsets_of, strings
from crawlmill.stages.substring.anchors import hash_windows
from crawlmill.stages.substring.repeats import COPY, settle
from crawlmill.stages.substring.tables import KEPT_BACK, MARKS, MATCHES, SNIPPETS, SPANS

WINDOWS_AT_ONCE = 1 << 18


class _Batch:
    """Settles the snippets that have a copy in the same batch of documents, and sends the others."""

    def __init__(self, unit: Unit, shard: Shard, documents: pa.Table, rows: Spill) -> None:
        self._unit, self._rows, self._docs = unit, rows, numbers(documents, "doc")
        self._length, self._keep_one = unit.settings["min_length"], unit.settings["keep"] == "one"
        self._data, self._offsets = buffers(column(documents, "text"))
        self._precedence = pa.table(precedence(unit, shard, documents))
        self._ranks = np.argsort(pc.sort_indices(self._precedence, BEST_FIRST).to_numpy())
        self.marks: list[pa.Table] = []

    def gather(self, wanted: pa.Table, crowded: pa.Array) -> None:
        owners = self._docs.searchsorted(numbers(wanted, "doc"))
        order = np.argsort(self._places(owners, numbers(wanted, "start")))
        owners, wanted = owners[order], wanted.take(order)
        anchors, starts, ends = (numbers(wanted, name).astype(np.int64) for name in ("anchor", "start", "end"))
        snippets = strings(*take_spans(self._data, self._offsets[owners] + starts, self._offsets[owners] + ends))
        snippets = snippets.view(pa.large_binary())
        left = self._settle(snippets, owners, starts, ends) != COPY
        in_crowd = pc.is_in(wanted["anchor"], crowded).to_numpy()
        self._send(left & ~in_crowd, anchors, owners, starts, snippets)
        left &= in_crowd
        self._gather_windows(owners[left], starts[left], ends[left])

    def _gather_windows(self, owners: I64, starts: I64, ends: I64) -> None:
        """Too much text shares these snippets' anchors for one worker, so each window goes by its own hash."""
        firsts = offsets_of(ends - starts - self._length + 1)
        for first in range(0, firsts[-1], WINDOWS_AT_ONCE):
            windows = np.arange(first, min(first + WINDOWS_AT_ONCE, firsts[-1]))
            snippets = firsts.searchsorted(windows, side="right") - 1
            their_owners, their_starts = owners[snippets], starts[snippets] + windows - firsts[snippets]
            words = hash_windows(self._data, self._offsets[their_owners] + their_starts, self._length)
            hashes = strings(words.ravel().view(np.uint8), np.arange(len(words) + 1) * 12).view(pa.large_binary())
            left = self._settle(hashes, their_owners, their_starts, their_starts + self._length) != COPY
            self._send(left, words[:, :2].copy().view(np.int64).ravel(), their_owners, their_starts, hashes)

    def _places(self, owners: I64, starts: I64) -> I64:
        return (self._ranks[owners] << 31) + starts

    def _settle(self, snippets: pa.Array, owners: I64, starts: I64, ends: I64) -> Bytes:
        states = settle(snippets, self._places(owners, starts), self._length, self._keep_one)
        if len(rows := np.flatnonzero(states)):
            docs, starts, ends, kinds = self._docs[owners[rows]], starts[rows], ends[rows], states[rows]
            # Neighbours that overlap are stored as one span.
            apart = (docs[1:] != docs[:-1]) | (kinds[1:] != kinds[:-1]) | (starts[1:] > ends[:-1])
            firsts, lasts = np.append(True, apart), np.append(apart, True)
            self.marks.append(pa.table([docs[firsts], starts[firsts], ends[lasts], kinds[firsts]], schema=MARKS))
        return states

    def _send(self, chosen: np.ndarray, anchors: I64, owners: I64, starts: I64, snippets: pa.Array) -> None:
        anchors, owners = anchors[chosen], owners[chosen]
        columns = {"anchor": anchors, "doc": self._docs[owners], "start": starts[chosen]}
        self._rows.send(
            partition_of(self._unit, anchors), self._precedence.take(owners), **columns, snippet=snippets.filter(chosen)
        )


def gather_snippets(unit: Unit) -> None:
    shard, matches = Shard(unit, unit.index), receive(unit, "substring.match", MATCHES)
    crowded = matches["anchor"].filter(matches["crowded"]).unique()
    kept_back = from_parquet(unit.read(unit.markers("substring.anchors")[unit.index].files[KEPT_BACK]))
    wanted = pa.concat_tables([matches.select(SPANS.names), kept_back]).sort_by("doc")
    docs, marks = numbers(wanted, "doc"), [MARKS.empty_table()]
    with sender(unit, SNIPPETS, partition_count(unit), compress=True) as rows:
        for documents in shard.with_text(shard.documents.take(shard.rows_of(np.unique(docs)))):
            first, last = numbers(documents, "doc")[[0, -1]]
            batch = _Batch(unit, shard, documents, rows)
            batch.gather(wanted[docs.searchsorted(first) : docs.searchsorted(last, side="right")], crowded)
            marks += batch.marks
    unit.write(KEPT_BACK, to_parquet(pa.concat_tables(marks)))
