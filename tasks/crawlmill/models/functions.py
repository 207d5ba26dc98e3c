"""Functions from a user's Python file. The file is an asset, so it is pinned by checksum and sent to workers."""

import functools
import runpy
import traceback
from collections.abc import Callable
from typing import Any

from crawlmill.assets.pins import Asset
from crawlmill.errors import RecipeError
from crawlmill.recipe.base import unknown


@functools.cache
def load_function(file: Asset, name: str) -> Callable[..., Any]:
    def explained(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except Exception as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file.path)]
            raise RecipeError(f"{file.location}{f', line {lines[-1]}' if lines else ''}: {error!r}.") from error

    defined = {key: value for key, value in explained(runpy.run_path, str(file.path)).items() if callable(value)}
    if name not in defined:
        raise RecipeError(f"{file.location} has an {unknown('function', name, defined)}")
    return functools.partial(explained, defined[name])
