"""Makes a plan from a recipe and a list of files, having first made sure of every asset."""

from collections.abc import Sequence

import msgspec

from crawlmill.assets.pins import Pin, load_asset
from crawlmill.engine.records import Plan
from crawlmill.errors import AssetError
from crawlmill.pipeline.steps import plan_steps, release_steps
from crawlmill.recipe.base import asset_settings
from crawlmill.recipe.schema import Recipe
from crawlmill.sources.listing import InputFile


def needed_assets(recipe: Recipe) -> dict[str, str]:
    """The location of each asset that the recipe's stages use, by the name that they know it by."""
    names = (holder[key] for step in plan_steps(recipe, True) for holder, key in asset_settings(step.settings))
    return {name: recipe.assets.get(name, name) for name in names}


def pin_assets(recipe: Recipe) -> dict[str, Pin]:
    from concurrent.futures import ThreadPoolExecutor

    def pin(location: str) -> Pin | AssetError:
        try:
            return Pin(location, load_asset(location).sha256)
        except AssetError as error:
            return error

    locations = needed_assets(recipe)
    with ThreadPoolExecutor(8) as threads:
        pins = dict(zip(locations, threads.map(pin, locations.values()), strict=True))
    if missing := [f"  {name}: {error}" for name, error in pins.items() if isinstance(error, AssetError)]:
        raise AssetError(
            "\n".join(["No work was started, because these assets cannot be had:", *missing])
            + "\nSupply each with --set assets.NAME=FILE or `crawlmill assets --add NAME=FILE`,"
            + " or use --recipe starter."
        )
    return {name: pin for name, pin in pins.items() if isinstance(pin, Pin)}


def make_plan(recipe: Recipe, pins: dict[str, Pin], files: Sequence[InputFile], skipped: Sequence[str] = ()) -> Plan:
    """`skipped` names the files that the user agreed to go without."""
    left_out = set(skipped)
    files = [file for file in files if file.name not in left_out]
    # A dump's record ids are UUIDs. Other sources repeat theirs, or have none.
    steps = plan_steps(recipe, ids_are_unique=len({file.dump for file in files}) == 1 and files[0].dump is not None)
    for step in steps:
        step.assets = {holder[key]: pins[holder[key]] for holder, key in asset_settings(step.settings)}
    settings = {"recipe": recipe.model_dump(mode="json"), "pins": pins, "skipped": sorted(skipped)}
    plan = Plan(steps=steps + release_steps(steps, settings), sources={"files": files})
    return msgspec.json.decode(msgspec.json.encode(plan), type=Plan)  # As a worker on another machine will see it.
