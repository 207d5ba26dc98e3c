"""Estimates and garbage listings, as text."""

from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from rich.filesize import decimal

from crawlmill.cli.display import console_for, new_table, plain

if TYPE_CHECKING:
    from crawlmill.pipeline.garbage import Garbage


def _duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def _range(values: dict[str, Any], spell: Callable[[Any], str] = "{:,}".format) -> str:
    return f"{spell(values['expected'])} ({spell(values['low'])} to {spell(values['high'])})"


def show_estimate(found: dict[str, Any], stream: IO[str]) -> None:
    table, money = new_table("Stage", right=("Documents in", "Documents out", "CPU")), "${:,.2f}".format
    for stage in found["stages"]:
        cpu = _duration(stage["cpu_seconds"]["expected"])
        table.add_row(stage["name"], f"{stage['docs_in']['expected']:,}", _range(stage["docs_out"]), cpu)
    console_for(stream).print(table)
    assumed = ", ".join(f"{name} {_range(share, '{:.0%}'.format)}" for name, share in found["assumed_removal"].items())
    lines = [
        f"From {decimal(found['sample_bytes'])} of {decimal(found['input_bytes'])}, in {found['files']:,} files",
        found["tokens"] and f"Tokens, before mixing: {_range(found['tokens'])}",
        f"CPU on this machine: {_range(found['cpu_seconds'], _duration)}",
        f"Disk: {_range(found['disk_bytes'], decimal)}, of which the release {_range(found['release_bytes'], decimal)}",
        f"Hours of {found['instance_type']}: {_range(found['instance_hours'])}, in {found['tasks']:,} tasks",
        f"Cost: {_range(found['dollars'], money)} on demand, with {found['requests']:,} S3 requests",
        f"Storage on S3 until `crawlmill gc`: {_range(found['storage_dollars_a_month'], money)} a month",
        assumed and f"Assumed, since a sample cannot show duplicates: removal by {assumed}",
    ]
    print("", *filter(None, lines), sep="\n", file=stream)


def show_garbage(found: list["Garbage"], stream: IO[str]) -> None:
    for garbage in found:
        lines = [f"{k}: {len(paths):,} files, {decimal(garbage.bytes[k])}" for k, paths in garbage.paths.items()]
        print(
            plain(garbage.dataset),
            *map(plain, [*lines, *garbage.notes] or ["nothing to free"]),
            sep="\n  ",
            file=stream,
        )
    files = sum(len(paths) for garbage in found for paths in garbage.paths.values())
    total = f"{files:,} files, {decimal(sum(size for garbage in found for size in garbage.bytes.values()))}"
    deleted = any(garbage.deleted for garbage in found)
    print(f"Deleted {total}." if deleted or not files else f"Nothing was deleted. --delete frees {total}.", file=stream)
