"""Perplexity under a KenLM model, with the text prepared much as CCNet prepares it for its Wikipedia models."""

import functools
import re
from collections.abc import Callable

from crawlmill.assets.pins import Asset
from crawlmill.errors import AssetError, optional_module
from crawlmill.models.preprocess import without_case_and_accents

DIGIT = re.compile(r"\d")


@functools.cache
def load_perplexity(model: Asset, pieces: Asset | None) -> Callable[[str], float]:
    """`pieces` is the SentencePiece model that the language model was trained with, if it was."""
    kenlm = optional_module("kenlm", "kenlm")
    (config := kenlm.Config()).show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        language = kenlm.Model(str(model.path), config)
        splitter = pieces and optional_module("sentencepiece", "kenlm").SentencePieceProcessor(str(pieces.path))
    except (OSError, RuntimeError, UnicodeError) as error:
        raise AssetError(f"{model.location} cannot be used as a KenLM model: {str(error)[-200:]}") from None

    def perplexity(text: str) -> float:
        log_chance, count = 0.0, 0
        for line in DIGIT.sub("0", without_case_and_accents(text)).replace("\0", " ").splitlines():
            if words := splitter.encode(line, out_type=str) if splitter else line.split():
                log_chance, count = log_chance + language.score(" ".join(words)), count + len(words) + 1
        return float(10 ** min(-log_chance / count if count else 30, 30))

    return perplexity
