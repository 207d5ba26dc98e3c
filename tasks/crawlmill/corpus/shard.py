"""One shard's documents, as the verdicts of earlier stages leave them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.corpus.layout import Part, shard_parts
from crawlmill.corpus.tables import DOCUMENTS, DROPS, SHARD_BITS, TEXT, VERDICTS, column, from_parquet, numbers
from crawlmill.engine.state import Inputs

VERDICT_FILE = "verdicts.parquet"
BATCH_BYTES = 8 << 20
ADDED = [field for field in VERDICTS if field.name not in ("doc", "reason", "duplicate_of", *DOCUMENTS.names)]


class Shard:
    """`documents` has a row for each survivor, in order of `doc`. The settings say whose verdicts apply."""

    def __init__(self, inputs: Inputs, index: int) -> None:
        self._inputs, self._index = inputs, index
        self.parts = shard_parts(inputs, index)
        # A part's records are numbered documents first, then drops.
        self._firsts = np.cumsum([index << SHARD_BITS, *(part.records for part in self.parts)])
        self._verdicts = [
            (step.partition(".")[0], from_parquet(inputs.read(inputs.markers(step)[index].files[VERDICT_FILE])))
            for step in inputs.settings["verdicts"]
        ]
        self.documents = self._read(dropped=False)
        for field in ADDED:
            self.documents = self.documents.append_column(field, pa.nulls(len(self.documents), field.type))
        self._later_drops = []
        for stage, verdicts in self._verdicts:
            self.documents = _amended(self.documents, verdicts)
            if "reason" in self.documents.column_names:
                dropped = self.documents["reason"].is_valid()
                self._later_drops.append((stage, self.documents, dropped))
                self.documents = self.documents.filter(pc.invert(dropped)).select(
                    ["doc", *DOCUMENTS.names, *(f.name for f in ADDED)]
                )

    def _read(self, dropped: bool) -> pa.Table:
        files = [part.drops if dropped else part.documents for part in self.parts]
        tables = [from_parquet(data) for data in self._inputs.store.map(self._inputs.read, files)]
        firsts = [first + dropped * part.documents.rows for first, part in zip(self._firsts, self.parts, strict=False)]
        docs = [np.zeros(0, np.int64), *(first + np.arange(len(t)) for first, t in zip(firsts, tables, strict=True))]
        table = pa.concat_tables([(DROPS if dropped else DOCUMENTS).empty_table(), *tables]).combine_chunks()
        return table.add_column(0, "doc", pa.array(np.concatenate(docs)))

    def part_of(self, docs: NDArray[np.int64]) -> list[Part]:
        return [self.parts[part] for part in (self._firsts.searchsorted(docs, side="right") - 1).tolist()]

    def rows_of(self, docs: NDArray[np.int64]) -> NDArray[np.intp]:
        rows = numbers(self.documents, "doc").searchsorted(docs)
        assert np.array_equal(numbers(self.documents, "doc")[rows], docs), "a verdict on a document that is not here"
        return rows

    def ledger(self) -> Iterator[pa.Table]:
        """Every dropped record: doc, id, url, offset, stage, reason and, where there is one, duplicate_of."""
        drops = self._read(dropped=True)
        for _, verdicts in self._verdicts:
            if "id" in verdicts.column_names:
                drops = _amended(drops, verdicts)
        yield drops
        for stage, documents, dropped in self._later_drops:
            drops = documents.filter(dropped)
            drops = drops.append_column("stage", pa.repeat(pa.scalar(stage, TEXT), len(drops)))
            yield drops.select([name for name in ("doc", *DROPS.names, "duplicate_of") if name in drops.column_names])

    def with_text(self, documents: pa.Table | None = None, fields: bool = False) -> Iterator[pa.Table]:
        """Batches of documents (by default all) with their text, after cuts, and on request their other fields."""
        documents = self.documents if documents is None else documents
        docs = numbers(documents, "doc")
        bounds = docs.searchsorted(self._firsts)
        waiting: list[pa.Table] = []
        for part, first, start, end in zip(self.parts, self._firsts, bounds, bounds[1:], strict=False):
            if start < end:
                contents = from_parquet(self._inputs.read(part.contents), ["text", "fields"] if fields else ["text"])
                waiting.append(contents if end - start == len(contents) else contents.take(docs[start:end] - first))
            if waiting and (end == len(docs) or sum(table.nbytes for table in waiting) > BATCH_BYTES):
                contents, waiting = pa.concat_tables(waiting), []
                batch = documents.slice(end - len(contents), len(contents))
                batch = batch.append_column("text", _after_cuts(column(contents, "text"), column(batch, "cuts")))
                yield batch.append_column("fields", contents["fields"]) if fields else batch


def _amended(table: pa.Table, verdicts: pa.Table) -> pa.Table:
    rows = pc.index_in(table["doc"], value_set=column(verdicts, "doc"))
    for name in verdicts.column_names[1:]:
        values = verdicts[name].take(rows)
        if name not in table.column_names:
            table = table.append_column(name, values)
        elif values.null_count < len(values):
            table = table.set_column(table.column_names.index(name), name, pc.coalesce(values, table[name]))
    return table


def _after_cuts(texts: pa.Array, cuts: pa.Array) -> pa.Array:
    if cuts.null_count == len(cuts):
        return texts
    pieces, done = [], 0
    for row in pc.indices_nonzero(cuts.is_valid()).to_pylist():
        left = remainder(texts[row].as_buffer().to_pybytes(), cuts[row].as_py())
        pieces += [texts[done:row], pa.array([left], TEXT)]
        done = row + 1
    return pa.concat_arrays([*pieces, texts[done:]])


def remainder(text: bytes, cuts: list[int]) -> bytes:
    """What is left of a text without the spans whose starts and ends are listed."""
    edges: list[Any] = [0, *cuts, None]
    return b"".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
