"""Decides whether a reply is whole, and true to its passage."""

import re

from crawlmill.recipe.schema import Rephrase
from crawlmill.stages.rephrase.server import Reply

WORD, NUMBER = re.compile(r"[^\W_]+"), re.compile(r"\d+(?:[.,]\d+)*")
LINE_LABEL = re.compile(r"^[ \t*#-]{0,9}(?:(?:Question|Answer|Q|A) ?\d{0,2}\**:|\d{1,2}[.)] )", re.MULTILINE)
WITHIN_SENTENCE = re.compile(r"(?<=[\w,;] )[^\W\d_]{2,}")


def _ngrams(words: list[str], length: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(length)), strict=False))


def _numbers(text: str) -> set[str]:
    return {number.replace(",", "") for number in NUMBER.findall(text)}


def flaw(passage: str, reply: Reply, settings: Rephrase) -> str | None:
    """The reason to reject a reply, if there is one."""
    if reply.finish != "stop":
        return "cut_off" if reply.finish == "length" else "refused"
    text = LINE_LABEL.sub("", reply.text)
    source, words = WORD.findall(passage.casefold()), WORD.findall(text.casefold())
    if not (ngrams := _ngrams(words, settings.overlap_ngram)):
        return "empty_reply"
    if "passage" in words and "passage" not in source:  # It repeats the task, or talks about it.
        return "mentions_the_prompt"
    if len(set(ngrams)) < len(ngrams) / 3:
        return "repetitive"
    if sum(map(set(_ngrams(source, settings.overlap_ngram)).__contains__, ngrams)) < settings.min_overlap * len(ngrams):
        return "drifted"
    if len(_numbers(text) - _numbers(passage)) > settings.max_new_numbers:
        return "new_numbers"
    names = {word.casefold() for word in WITHIN_SENTENCE.findall(text) if word[0].isupper()}
    return "new_names" if len(names - set(source)) > settings.max_new_names else None
