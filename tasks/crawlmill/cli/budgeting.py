"""Commands about cost: what a run will take, and what stored data can go."""

import sys
from typing import Annotated

from typer import Argument, Option

import crawlmill
from crawlmill.cli.running import (
    CRAWL_ROOT,
    AsJson,
    CrawlRoot,
    Inputs,
    LimitFiles,
    Overrides,
    RecipeName,
    Stages,
    stage_names,
)


def estimate(
    inputs: Inputs,
    recipe: RecipeName = "dolma3",
    overrides: Overrides = None,
    stages: Stages = None,
    crawl_root: CrawlRoot = CRAWL_ROOT,
    limit_files: LimitFiles = None,
    sample_bytes: Annotated[int | None, Option(min=1, help="[default: 5% of the input, from 16 to 256 MiB]")] = None,
    prices: Annotated[str | None, Option(help="A YAML file of prices that differ from the bundled ones.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a small sample, and show what the whole run would give and cost."""
    from crawlmill.cli.display import progress_bars, show_json
    from crawlmill.cli.figures import show_estimate

    with progress_bars() as progress:
        found = crawlmill.estimate(
            inputs,
            recipe=recipe,
            overrides=overrides or (),
            stages=stage_names(stages),
            crawl_root=crawl_root,
            limit_files=limit_files,
            sample_bytes=sample_bytes,
            prices=prices,
            progress=progress,
        )
    show_json(found) if as_json else show_estimate(found, sys.stdout)


def gc(
    target: Annotated[str, Argument(help="A dataset, OUT/NAME, or the folder or s3:// prefix of several, OUT.")],
    delete: Annotated[bool, Option("--delete", help="Delete what is listed.")] = False,
    old_releases: Annotated[bool, Option("--old-releases", help="Include all releases but the current.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every path.")] = False,
) -> None:
    """List the stored files that no release, pool or unfinished run needs."""
    from crawlmill.cli.display import show_json
    from crawlmill.cli.figures import show_garbage

    found = crawlmill.gc(target, delete=delete, old_releases=old_releases)
    show_json(found) if as_json else show_garbage(found, sys.stdout)
