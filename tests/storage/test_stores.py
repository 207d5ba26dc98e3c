import random
import time

import msgspec
import pytest

from crawlmill.errors import DatasetError, NotFound, StorageError
from crawlmill.storage import open_store


@pytest.fixture(params=["local", "s3"])
def store(request, tmp_path):
    return open_store(str(tmp_path / "store") if request.param == "local" else request.getfixturevalue("bucket"))


def test_files_are_written_read_copied_listed_and_deleted(store):
    data = random.Random(1).randbytes(40 << 20)
    store.write("a/large é", [data[:5], data[5:]])
    store.write("ab/empty", [])
    store.copy("a/large é", "a/b/copy")
    assert store.read("a/b/copy", 7, 19) == data[7:19]
    with store.open("a/large é") as stream:
        assert stream.seek(-3, 2) == len(data) - 3
        assert (stream.read(), stream.seek(0), stream.read()) == (data[-3:], 0, data)
    assert store.sizes("a") == {"a/large é": len(data), "a/b/copy": len(data)}
    store.delete("a/b/copy")
    store.delete("a/b/copy")
    with pytest.raises(NotFound):
        store.read("a/b/copy")
    assert store.read("ab/empty") == b""


def test_r05_a_write_that_dies_leaves_the_old_file(store):
    def dying():
        yield b"half"
        raise KeyboardInterrupt

    store.write("file", [b"old"])
    with pytest.raises(KeyboardInterrupt):
        store.write("file", dying())
    assert store.read("file") == b"old"


def test_a_lock_excludes_others_until_it_is_let_go(store):
    with store.lock(), pytest.raises(DatasetError, match="in use"), open_store(store.uri).lock():
        pass
    with store.lock():
        store.write("file", [b"mine"])
    assert store.read("file") == b"mine"


def test_another_machines_lease_is_believed_until_it_expires(bucket):
    store = open_store(bucket)
    store.write(".lock", [msgspec.json.encode({"token": "elsewhere", "expires": time.time() + 60})])
    with pytest.raises(DatasetError, match="in use"), store.lock():
        pass
    store.write(".lock", [msgspec.json.encode({"token": "elsewhere", "expires": time.time() - 1})])
    with store.lock():
        assert b"elsewhere" not in store.read(".lock")


def test_a_missing_bucket_is_explained(bucket):
    with pytest.raises(StorageError, match=r"s3://no-such-bucket/x.*NoSuchBucket"):
        open_store("s3://no-such-bucket/x").sizes("")
