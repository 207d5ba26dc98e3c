import itertools
import random

import pytest

import crawlmill
from crawlmill.errors import CrawlmillError, NotFound, StorageError
from crawlmill.sample.demo import DUMP, sample_crawl
from crawlmill.sample.warc import response
from crawlmill.storage import read_uri, retry
from crawlmill.storage.web import PARALLEL_DOWNLOADS
from tests.helpers import release_files, run_dump

DATA = random.Random(1).randbytes(3_000_000)


def test_r01_throttling_is_waited_out(web):
    web.files["/a"], web.script = DATA, [503, 503, 403]
    assert read_uri(f"{web.url}/a") == DATA
    assert len(web.requests) == 4


def test_r01_waits_grow_and_have_jitter(monkeypatch):
    waits = []
    monkeypatch.setattr(retry.time, "sleep", waits.append)
    monkeypatch.delenv("CRAWLMILL_RETRY_SECONDS")
    for _ in itertools.chain(retry.attempts(), retry.attempts()):
        pass
    assert waits[:9] == sorted(waits[:9]) != waits[9:]
    assert min(waits) >= 1


def test_r01_a_server_that_never_relents_is_named_with_its_status(web):
    web.files["/a.warc.gz"], web.script = DATA, [503] * 100
    with pytest.raises(StorageError, match=r"/a\.warc\.gz: HTTP status 503"):
        read_uri(f"{web.url}/a.warc.gz")


def test_a_missing_file_is_not_retried(web):
    with pytest.raises(NotFound):
        read_uri(f"{web.url}/a")
    assert len(web.requests) == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(web, ranges):
    web.files["/a"], web.script, web.ranges = DATA, [("cut", 1_500_000), 503, ("cut", 2_700_001)], ranges
    assert read_uri(f"{web.url}/a") == DATA


def test_r02_an_archive_shorter_than_advertised_is_not_complete(web, tmp_path):
    records = [response(f"http://a.example/{number}", b"<p>Some text</p>") for number in range(10)]
    web.files["/a.warc.gz"], web.script = b"".join(records), [("cut", len(b"".join(records[:6])))] * 100
    with pytest.raises(CrawlmillError, match=r"a\.warc\.gz: cut off"):
        crawlmill.run(f"{web.url}/a.warc.gz", tmp_path, recipe="starter", stages=["extract"], skip_damaged=True)
    assert crawlmill.Dataset(tmp_path / "local").manifest() is None


def test_r01_the_limit_on_downloads_holds_across_workers(web, tmp_path):
    web.files, web.delay = {f"/{path}": data for path, data in sample_crawl(files=12, pages=2).items()}, 0.3
    crawlmill.run(DUMP, tmp_path, recipe="starter", crawl_root=web.url, stages=["extract"], workers=10)
    assert 1 < web.most_active <= PARALLEL_DOWNLOADS


def test_a_dump_over_http_gives_the_same_release(web, crawl, clean_release, tmp_path):
    web.files = {f"/{path.relative_to(crawl)}": path.read_bytes() for path in crawl.rglob("*.gz")}
    assert release_files(run_dump(web.url, tmp_path)) == clean_release
