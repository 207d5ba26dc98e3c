"""Writes the release's document files.

A seeded hash of its id gives each document its file within its bucket and its place in that file. So files come out
near a set size and shuffled, and are the same however the work was cut up.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard

from crawlmill.corpus.documents import document_lines
from crawlmill.corpus.layout import LAYOUT, group
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import TEXT, column, numbers, runs, seeded_hashes
from crawlmill.engine.shuffle import receive_each, sender
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.stages.partition import bucket_folder

FILES, ROUTE = "documents.files", "documents.route"
PLACE = 3
ROUTED = pa.schema([("file", pa.int32()), ("place", pa.uint64()), ("id", TEXT), ("line", pa.large_binary())])
BLOCK_DOCUMENTS = 1024


def plan_files(unit: Unit) -> None:
    layout = unit.notes(LAYOUT)
    sizes = Counter({"": layout["text_bytes"]})
    if "partition.assign" in unit.step.needs:
        sizes = sum((Counter(marker.notes["folder_bytes"]) for marker in unit.markers("partition.assign")), Counter())
    counts = {folder: -(-size // unit.settings["file_bytes"]) for folder, size in sorted(sizes.items())}
    files = [(folder, number) for folder, count in counts.items() for number in range(count)]
    unit.marker.notes = {
        "files_in_folder": counts,
        "names": [f"{folder}/part-{number:05}".lstrip("/") for folder, number in files],
        "writers": group([sizes[folder] // counts[folder] for folder, _ in files], layout["shard_bytes"]),
    }


def writer_count(inputs: Inputs) -> int:
    return int(max(inputs.notes(FILES)["writers"], default=0)) + 1


def route(unit: Unit) -> None:
    plan, shard = unit.notes(FILES), Shard(unit, unit.index)
    counts = np.array(list(plan["files_in_folder"].values()), np.int64)
    firsts, writers = counts.cumsum() - counts, np.array(plan["writers"])
    folder_numbers = {folder: number for number, folder in enumerate(plan["files_in_folder"])}
    with sender(unit, ROUTED, writer_count(unit), compress=True) as rows:
        for batch in shard.with_text(fields=True):
            buckets = zip(batch["topic"].to_pylist(), batch["vigintile"].to_pylist(), strict=True)
            folders = [
                folder_numbers["" if number is None else bucket_folder(topic, number)] for topic, number in buckets
            ]
            places = seeded_hashes(batch["id"], unit.settings["seed"], PLACE)
            files = firsts[folders] + (places % counts[folders].astype(np.uint64)).astype(np.int64)
            rows.send(writers[files], file=files, place=places, id=batch["id"], line=list(document_lines(shard, batch)))


def routed_files(unit: Unit) -> Iterator[tuple[str, int, Iterator[list[bytes]]]]:
    """Each file that this unit writes: its name, its number of documents, and their lines in blocks."""
    pieces = list(receive_each(unit, ROUTE, unit.index))
    if not pieces:
        return
    table = pa.concat_tables(pieces)
    order = pc.sort_indices(table, [(name, "ascending") for name in ("file", "place", "id")]).to_numpy()
    files, names = numbers(table, "file")[order], unit.notes(FILES)["names"]
    lines = column(table, "line")
    del table, pieces

    def blocks(start: int, end: int) -> Iterator[list[bytes]]:
        for first in range(start, end, BLOCK_DOCUMENTS):
            yield [lines[row].as_py() for row in order[first : min(first + BLOCK_DOCUMENTS, end)].tolist()]

    for start, end in runs(files):
        yield names[files[start]], end - start, blocks(start, end)


def document_path(name: str) -> str:
    return f"documents/{name}.jsonl.zst"


def write(unit: Unit) -> None:
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    for name, count, blocks in routed_files(unit):
        first = b"".join(next(blocks))
        if count <= BLOCK_DOCUMENTS:  # Knowing that the input is small lets zstd set up smaller tables.
            data = compressor.compress(first)
        else:
            stream = compressor.compressobj()
            data = b"".join(
                [stream.compress(first), *(stream.compress(b"".join(block)) for block in blocks), stream.flush()]
            )
        unit.publish(document_path(name), data, count)
