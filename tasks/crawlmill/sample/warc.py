"""Writes WARC files laid out as Common Crawl's are."""

import gzip
import uuid
from collections.abc import Mapping, Sequence


def warc_record(kind: str, url: str, date: str, block: bytes, headers: Mapping[str, str] = {}) -> bytes:
    """One record, as its own gzip member."""
    fields = {
        "WARC-Type": kind,
        "WARC-Date": date,
        "WARC-Record-ID": f"<urn:uuid:{uuid.uuid5(uuid.NAMESPACE_URL, f'{kind} {url} {date}')}>",
        "WARC-Target-URI": url,
        "Content-Type": f"application/http; msgtype={kind}",
        **headers,
        "Content-Length": len(block),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return gzip.compress(f"WARC/1.0\r\n{head}\r\n".encode() + block + b"\r\n\r\n", compresslevel=3, mtime=0)


def response(
    url: str,
    body: bytes,
    date: str = "2026-01-05T00:00:00Z",
    status: int = 200,
    http: Mapping[str, str] = {},
    warc: Mapping[str, str] = {},
) -> bytes:
    head = "".join(f"{name}: {value}\r\n" for name, value in {"Content-Type": "text/html", **http}.items())
    return warc_record("response", url, date, f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + body, warc)


def dump_files(dump: str, archives: Sequence[bytes]) -> dict[str, bytes]:
    """A dump's files by their paths below the crawl root, with the listing last."""
    files = {f"crawl-data/{dump}/segments/0/warc/sample-{n:05}.warc.gz": data for n, data in enumerate(archives)}
    listing = gzip.compress("".join(f"{path}\n" for path in files).encode(), mtime=0)
    return files | {f"crawl-data/{dump}/warc.paths.gz": listing}
