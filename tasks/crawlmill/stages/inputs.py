"""The input files, as units of the reading step. A scheduler imports this, so it loads no kernel."""

from crawlmill.engine.state import Inputs
from crawlmill.errors import NotFound
from crawlmill.sources.listing import InputFile
from crawlmill.storage import locate


def input_file(inputs: Inputs, index: int) -> InputFile:
    return InputFile(*inputs.sources["files"][index])


def file_count(inputs: Inputs) -> int:
    return len(inputs.sources["files"])


def identify_file(inputs: Inputs, index: int) -> object:
    file = input_file(inputs, index)
    if file.dump and file.uri.startswith(
        "http"
    ):  # A published dump never changes, and its server is easily overloaded.
        return file
    source, name = locate(file.uri)
    try:
        return file, source.stamp(name)
    except NotFound:  # Its unit will say so, while the others go on.
        return file
