"""Progress bars and the funnel table. Names from the data are shown as text, never as markup or terminal codes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import msgspec
from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from crawlmill.engine.records import Step
    from crawlmill.engine.runner import Progress

REASONS_SHOWN, WARNINGS_SHOWN = 3, 20


def plain(text: object) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def console_for(stream: IO[str]) -> Console:
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 160)


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield _log_line
        return
    from rich import progress

    columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    # No refresh thread, because workers are forked while the bars are up.
    with progress.Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(step: "Step", done: int, total: int) -> None:
            if step.stage not in tasks:
                tasks[step.stage] = bars.add_task("")
            bars.update(tasks[step.stage], description=step.name, completed=done, total=total, refresh=True)

        yield show


def _log_line(step: "Step", done: int, total: int) -> None:
    """A line for each tenth of a long step, and one for a short step."""
    if done == total or (total >= 20 and done and done % (total // 10) == 0):
        print(f"{step.name}: {done:,}/{total:,}", file=sys.stderr)


def new_table(first: str, right: Sequence[str]) -> Table:
    return Table(first, *(Column(name, justify="right") for name in right), box=box.SIMPLE_HEAD, show_edge=False)


def show_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def show_status(status: dict[str, Any], stream: IO[str]) -> None:
    table = new_table("Stage", right=("In", "Out", "Dropped", "CPU s"))
    table.add_column("Main reasons")
    for stage in status["stages"]:
        reasons = sorted(stage["dropped"].items(), key=lambda item: -item[1])[:REASONS_SHOWN]
        counts = (f"{count:,}" for count in (stage["docs_in"], stage["docs_out"], sum(stage["dropped"].values())))
        table.add_row(
            stage["name"], *counts, f"{stage['cpu_seconds']:,.2f}", ", ".join(f"{r} {n:,}" for r, n in reasons)
        )
    console_for(stream).print(table)
    print("", *map(plain, _summary(status)), sep="\n", file=stream)


def _summary(status: dict[str, Any]) -> Iterator[str]:
    if pool := status.get("pool"):
        yield f"Pool of {len(pool['releases']):,} datasets, keeping the {pool['keep']} copy"
    if by_dump := status.get("documents_by_dump"):
        yield "Documents by dump: " + ", ".join(f"{dump or 'other'} {count:,}" for dump, count in by_dump.items())
    for stage, clusters in status["largest_clusters"].items():
        yield f"Largest {stage} clusters: " + ", ".join(f"{c['size']:,} ({c['survivor']})" for c in clusters[:2])
    if tokenizer := status.get("tokenizer"):
        yield f"Tokens: {status['tokens']:,} ({tokenizer['name']}, {tokenizer['dtype']})"
    if mix := status.get("mix"):
        chosen = ", chosen as the most that the data can meet up to its own size" * mix["budget_chosen"]
        yield f"Mix: {mix['delivered']:,} tokens for a budget of {mix['budget']:,}{chosen}"
    yield from (f"Warning: {warning}" for warning in status["warnings"][:WARNINGS_SHOWN])
    if len(status["warnings"]) > WARNINGS_SHOWN:
        yield f"... and {len(status['warnings']) - WARNINGS_SHOWN:,} more warnings; see `crawlmill status --json`."
    if status["stages"] and not status["stages"][-1]["docs_out"]:
        yield "Warning: no documents are left."
    if skipped := status["skipped_inputs"]:
        yield f"Warning: the release is incomplete. It lacks {len(skipped):,} input files, such as {skipped[0]}."
    if status["next_step"]:
        yield f"Not finished: next is {status['next_step']}."
    if status["release"]:
        yield f"{'Earlier release' if status['next_step'] else 'Release'}: {status['release']}"
