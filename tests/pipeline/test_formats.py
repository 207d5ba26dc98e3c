"""formats/1.tar.xz holds a dataset that release 0.1.0 wrote, and what that release read from it."""

import json
import tarfile
from pathlib import Path

import pytest

import crawlmill
from crawlmill.stages.minhash.signatures import Signer
from tests.helpers import month, words


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parent / "formats/1.tar.xz") as archive:
        archive.extractall(tmp_path / "out", filter="data")
    return crawlmill.Dataset(tmp_path / "out/old")


@pytest.mark.parametrize("collected", [False, True])
def test_a_dataset_of_the_first_release_opens_whole(old, collected, tmp_path):
    seen = json.loads((tmp_path / "out/seen.json").read_text())
    assert crawlmill.gc(old, delete=collected)[0].paths
    assert (list(old.documents()), old.status()["stages"]) == (seen["documents"], seen["status"])
    assert [{name: row[name] for name in seen["dropped"][0]} for row in old.dropped()] == seen["dropped"]
    assert crawlmill.verify(old) == []


def test_its_signatures_serve_a_pool(old, tmp_path, monkeypatch):
    newer = month(tmp_path, 1, {"newer": " ".join(words(2, 200)) + " again"})
    monkeypatch.setattr(Signer, "sign", None)
    pooled = crawlmill.pool([old, newer], tmp_path / "out", name="pool")
    assert [(row["id"], row["duplicate_of"]) for row in pooled.dropped()] == [("near", "newer")]
    assert next(d for d in pooled.documents() if d["id"] == "newer")["metadata"]["minhash"]["cc_size"] == 3
    assert crawlmill.verify(pooled) == []
