import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import crawlmill
from crawlmill.corpus.token_files import decode_index
from tests.helpers import release_folder, run_dump

FORMATS = [
    "tokenize.formats=[megatron, nanotron]",
    "release.format=parquet",
    "partition.buckets=2",
    "mix.write_shards=true",
]


@pytest.fixture(scope="module", params=["uint16", "uint32"])
def dataset(request, crawl, tmp_path_factory):
    return run_dump(crawl, tmp_path_factory.mktemp("formats"), *FORMATS, f"tokenize.dtype={request.param}")


def documents_by_file(dataset):
    return {
        str(path.with_suffix("")): [
            np.fromfile(path, dataset.manifest().tokenizer["dtype"])[row.start : row.end].tolist()
            for row in decode_index(path.with_suffix(".csv.gz").read_bytes())
        ]
        for path in release_folder(dataset).rglob("*.npy")
    }


def test_every_token_file_is_there_in_each_format(dataset):
    for stem, documents in documents_by_file(dataset).items():
        index, count = Path(f"{stem}.idx").read_bytes(), len(documents)
        magic, version, code, *counts = struct.unpack_from("<9sQBQQ", index)
        assert (magic, version, counts, len(index)) == (b"MMIDIDX\0\0", 1, [count, count + 1], 42 + 20 * count)
        places = zip(
            np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", count, 34 + 4 * count), strict=True
        )
        assert [
            np.fromfile(f"{stem}.bin", {8: "<u2", 4: "<i4"}[code], size, offset=at).tolist() for size, at in places
        ] == documents
        width = Path(f"{stem}.ds.metadata").read_text().split()[0].rpartition("|")[2]
        pieces = np.split(np.fromfile(f"{stem}.ds", f"<u{width}"), np.fromfile(f"{stem}.ds.index", "<i8"))
        assert [piece.tolist() for piece in pieces] == [*documents, []]
    blend = (release_folder(dataset) / "mix/megatron.txt").read_text().split()
    assert sum(map(int, blend[::2])) == dataset.status()["mix"]["delivered"] and crawlmill.verify(dataset) == []


def test_parquet_holds_all_that_json_lines_would(dataset):
    rows = pq.read_table(list(release_folder(dataset).rglob("*.parquet"))).to_pylist()
    rebuilt = {
        row["id"]: {name: row[name] for name in ("id", "text", "source", "created")}
        | json.loads(row["fields"])
        | {"metadata": json.loads(row["metadata"])}
        for row in rows
    }
    assert rebuilt == {document["id"]: document for document in dataset.documents()}
    assert all(row["url"] and row["topic"] and row["quality"] and row["vigintile"] in (0, 1) for row in rows)


READ_BACK = """
import glob, json, sys
import datasets
from datatrove.utils.dataset import DatatroveFileDataset
from megatron.core.datasets.indexed_dataset import IndexedDataset
folder, width = sys.argv[1], int(sys.argv[2])
stems = [path[:-4] for path in glob.glob(f"{folder}/**/*.idx", recursive=True)]
opened = {stem: IndexedDataset(stem) for stem in stems}
megatron = {stem: [data[n].tolist() for n in range(len(data))] for stem, data in opened.items()}
nanotron = {stem: DatatroveFileDataset(f"{stem}.ds", 31, width)[0]["input_ids"].tolist() for stem in stems}
rows = datasets.load_dataset("parquet", data_files=f"{folder}/documents/*/*/*.parquet", cache_dir=sys.argv[3])["train"]
print(json.dumps([megatron, nanotron, dict(zip(rows["id"], rows["text"]))]))
"""


@pytest.mark.skipif(
    not os.environ.get("READERS_PYTHON"),
    reason="READERS_PYTHON names no Python with megatron-core, datatrove and datasets",
)
def test_each_projects_own_reader_reads_them(dataset, tmp_path):
    width = np.dtype(dataset.manifest().tokenizer["dtype"]).itemsize
    command = [os.environ["READERS_PYTHON"], "-c", READ_BACK, release_folder(dataset), str(width), tmp_path]
    megatron, nanotron, texts = json.loads(
        subprocess.check_output(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}).splitlines()[-1]
    )
    assert megatron == (expected := documents_by_file(dataset))
    assert nanotron == {stem: documents[0][:32] for stem, documents in expected.items()}
    assert texts == {document["id"]: document["text"] for document in dataset.documents()}
