"""From HTML to its main text, by the library that a recipe chooses."""

import functools
import logging

from resiliparse.extract.html2text import extract_plain_text

from crawlmill.errors import optional_module
from crawlmill.recipe.schema import Extract


def main_text(html: str, settings: Extract) -> str:
    if settings.extractor == "resiliparse":
        return extract_plain_text(html, **vars(settings.resiliparse))
    return _trafilatura(html, settings) if settings.extractor == "trafilatura" else _justext(html)


def _trafilatura(html: str, settings: Extract) -> str:
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)  # Its complaints are counted, as empty texts.
    # Its memory of paragraphs would otherwise make a page's text depend on the pages before it.
    optional_module("trafilatura.deduplication", "extractors").LRU_TEST.clear()
    return optional_module("trafilatura", "extractors").extract(html, **vars(settings.trafilatura)) or ""


@functools.cache
def _stop_words() -> frozenset[str]:
    return frozenset(optional_module("justext", "extractors").get_stoplist("English"))


def _justext(html: str) -> str:
    justext, lxml = (optional_module(name, "extractors") for name in ("justext", "lxml.etree"))
    try:
        paragraphs = justext.justext(html, _stop_words())
    except (lxml.LxmlError, ValueError):  # The page has no elements, or has characters that XML forbids.
        return ""
    return "\n\n".join(paragraph.text for paragraph in paragraphs if not paragraph.is_boilerplate)
