import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import crawlmill
from crawlmill.errors import RecipeError
from crawlmill.estimating.prices import load_prices
from crawlmill.estimating.sampling import take_sample
from crawlmill.recipe.schema import Extract
from crawlmill.sample.warc import response
from crawlmill.sources.listing import list_inputs
from crawlmill.sources.reading import read_records
from tests.helpers import cli, noise

RECORDS = 6000


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream(), compression="zstd")
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def forms():
    text = noise(1, 2_000_000)
    rows = [
        {"url": f"http://a/{n}", "text": text[n * 7919 % 1_900_000 :][: 300 + n * 37 % 900]} for n in range(RECORDS)
    ]
    lines, members = (
        "".join(json.dumps(row) + "\n" for row in rows).encode(),
        [response(r["url"], r["text"].encode()) for r in rows],
    )
    return {
        "a.warc.gz": b"".join(members),
        "a.warc": (plain := b"".join(map(gzip.decompress, members))),
        "a.jsonl": lines,
        "whole.warc.gz": gzip.compress(plain, 1),
        "a.jsonl.zst": zstandard.compress(lines, 1),
        "a.parquet": as_parquet(rows),
    }


def sampled(path, folder, size):
    (folder := folder / f"sample{size}").mkdir()
    sample = take_sample(list_inputs([str(path)]), folder, size)
    records = [record for file in sample.files if file.stat().st_size for record in read_records(str(file), Extract())]
    assert not any(record.reason for record in records)
    return sorted(int(record.url.rpartition("/")[2]) for record in records), sample.input_bytes / sum(sample.stands_for)


@pytest.mark.parametrize("name", ["a.warc.gz", "a.warc", "a.jsonl", "whole.warc.gz", "a.jsonl.zst", "a.parquet"])
def test_a_sample_is_whole_records_that_scale_to_the_file(name, forms, tmp_path):
    (path := tmp_path / name).write_bytes(forms[name])
    assert sampled(path, tmp_path, 1 << 30) == (list(range(RECORDS)), 1)
    numbers, scale = sampled(path, tmp_path, 300_000)
    assert len(numbers) < 0.7 * RECORDS and len(numbers) * scale == pytest.approx(RECORDS, rel=0.1)
    assert name not in ("a.warc.gz", "a.warc", "a.jsonl") or max(numbers) > 0.9 * RECORDS


@pytest.mark.parametrize("ranges", [True, False])
def test_a_server_gives_the_same_sample(ranges, forms, web, tmp_path):
    (path := tmp_path / "a.warc.gz").write_bytes(forms[path.name])
    web.files["/a.warc.gz"], web.ranges = forms[path.name], ranges
    (tmp_path / "web").mkdir()
    assert sampled(f"{web.url}/a.warc.gz", tmp_path / "web", 100_000) == sampled(path, tmp_path, 100_000)


def test_the_funnel_and_tokens_of_the_real_dump_are_foretold(shared, tmp_path):
    options = {"recipe": "starter", "crawl_root": shared / "data/crawl"}
    found, actual = (
        crawlmill.estimate("CC-MAIN-2026-90", **options),
        crawlmill.run("CC-MAIN-2026-90", tmp_path, **options).status(),
    )
    assert found["sample_bytes"] < found["input_bytes"] * 0.4
    pairs = [
        (guess["docs_out"], stage["docs_out"]) for guess, stage in zip(found["stages"], actual["stages"], strict=False)
    ]
    for guess, value in [*pairs, (found["tokens"], actual["tokens"])]:
        assert guess["expected"] == pytest.approx(value, rel=0.25) and guess["low"] <= value <= guess["high"]


def test_the_command_prices_the_run_from_a_file_and_says_what_it_assumes(crawl, tmp_path):
    (prices := tmp_path / "prices.yaml").write_text("instances: {i4i.4xlarge: {dollars_an_hour: 1000}}")
    arguments = ["estimate", crawl, "--recipe", "starter", "--prices", prices]
    found = json.loads(cli(*arguments, "--json").stdout)
    assert found["stages"][0]["docs_in"] == {"low": 240, "expected": 240, "high": 240}
    assert found["dollars"]["expected"] == pytest.approx(1000 * found["instance_hours"]["expected"], rel=0.01)
    assert "Assumed, since a sample cannot show duplicates: removal by exact" in cli(*arguments).stdout


def test_a_wrong_price_file_is_explained(tmp_path):
    for text, problem in [
        ("instance_typ: a", "Did you mean 'instance_type'"),
        ("instance_type: i7i.large", "unknown instance"),
    ]:
        (tmp_path / "prices.yaml").write_text(text)
        with pytest.raises(RecipeError, match=problem):
            load_prices(tmp_path / "prices.yaml")
