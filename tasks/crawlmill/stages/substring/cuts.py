"""Turns the marks in one document into cuts."""

import re

from crawlmill.corpus.cuts import Span, merged
from crawlmill.recipe.schema import Substring

PARAGRAPH_BREAK = re.compile(b"\n\n")
# Latin letters and digits in UTF-8, read forwards and backwards. Other scripts may have no spaces between words.
WORD_START = re.compile(rb"(?:[0-9A-Za-z]|[\xc3-\xc9][\x80-\xbf])*")
WORD_END = re.compile(rb"(?:[0-9A-Za-z]|[\x80-\xbf][\xc3-\xc9])*")


def plan_cuts(text: bytes, marks: list[Span], settings: Substring) -> list[Span]:
    """Sorted spans that do not touch, and that start and end between characters."""
    moved = [
        (_place(text, start, 1, settings), _place(text, end, -1, settings))
        for start, end in merged(marks, settings.gap_width)
    ]
    return merged(sorted(span for span in moved if span[0] < span[1]), 0)


def is_stub(size: int, cuts: list[Span], marks: list[Span], held: list[Span], settings: Substring) -> bool:
    """Whether too little is left. A document with the one copy of a passage that others lose is never a stub."""
    remaining = size - _covered(cuts)
    if remaining >= settings.doc_min_length and remaining / size >= settings.proportion_removal:
        return False
    only_here = _covered(merged(sorted(marks + held), 0)) - _covered(marks)
    return only_here < settings.min_length // 2


def _covered(spans: list[Span]) -> int:
    return sum(end - start for start, end in spans)


def _place(text: bytes, edge: int, inward: int, settings: Substring) -> int:
    """Where one edge of a cut goes. `inward` is +1 for its start and -1 for its end."""
    while 0 < edge < len(text) and text[edge] & 0xC0 == 0x80:
        edge += inward
    if not (settings.check_paragraph or settings.check_newline or settings.check_sentences):
        return edge
    width = settings.check_width
    low, high = max(edge - width, 0), min(edge + width, len(text))
    candidates = [0] * (edge < width) + [len(text)] * (edge + width > len(text))
    if settings.check_paragraph:
        for window in ((low, edge), (edge, high), (edge - 1, edge + 1)):
            candidates += [found.start() + 1 for found in PARAGRAPH_BREAK.finditer(text, *window)]
    for stop in b"\n" * settings.check_newline + b".!?" * settings.check_sentences:
        backward, forward = text.rfind(stop, low, edge), text.find(stop, edge, high)
        candidates += [backward] * (backward >= 0) + [forward + 1] * (forward >= 0)
    if candidates:
        return min(candidates, key=lambda place: (abs(place - edge), place))
    return _between_words(text, edge, inward, low, high)


def _between_words(text: bytes, edge: int, inward: int, low: int, high: int) -> int:
    """Shrink a cut that would leave half a word."""
    before, after = _length(WORD_END, text[low:edge][::-1]), _length(WORD_START, text[edge:high])
    moved = edge + after if inward > 0 else edge - before
    return moved if before and after and low < moved < high else edge


def _length(pattern: re.Pattern[bytes], text: bytes) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
