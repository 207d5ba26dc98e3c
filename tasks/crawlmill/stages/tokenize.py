"""Writes a token file for each document file, in the same order."""

import itertools

import msgspec
import numpy as np

from crawlmill.corpus.document_files import Text, document_path
from crawlmill.corpus.token_files import index_rows, publish_tokens, tokens_path
from crawlmill.engine.records import Tally
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.errors import AssetError, RecipeError
from crawlmill.models.tokenizer import Ids, load_tokenizer
from crawlmill.stages.documents import routed_files


class Encoder:
    """Turns a document into ids that end with end-of-text and hold it nowhere else."""

    def __init__(self, inputs: Inputs) -> None:
        settings = inputs.settings
        self.tokenizer = load_tokenizer(asset := inputs.asset(settings["tokenizer"]))
        size, specials = self.tokenizer.vocabulary.size, self.tokenizer.vocabulary.special_ids
        chosen = [(text, number) for text, number in specials.items() if settings["eos"] in (text, number)]
        if not chosen:
            known = ", ".join(f"{text} ({number})" for text, number in list(specials.items())[:8]) or "none"
            raise RecipeError(
                f"tokenize.eos: {settings['eos']} is no special token of {asset.location}. It has {known}."
            )
        self._eos_text, self.eos = chosen[0]
        narrowest = "uint16" if size <= 1 << 16 else "uint32"
        self.dtype = np.dtype(narrowest if settings["dtype"] == "auto" else settings["dtype"])
        if self.dtype.itemsize < np.dtype(narrowest).itemsize:
            raise RecipeError(f"tokenize.dtype: {self.dtype} cannot hold a vocabulary of {size:,}. Use uint32.")

    def encode(self, texts: list[str]) -> tuple[bytes, list[int]]:
        """The texts' ids as they are stored, and how many each has."""
        pieces, end = [self._ids(text.strip()) for text in texts], np.array([self.eos], np.uint32)
        tokens = np.concatenate([part for piece in pieces for part in (piece, end)], dtype=self.dtype, casting="unsafe")
        if np.count_nonzero(tokens == self.eos) != len(texts):
            raise AssetError(
                f"The tokenizer gives its end-of-text id, {self.eos}, for ordinary text. Set another tokenize.eos."
            )
        return tokens.tobytes(), [len(piece) + 1 for piece in pieces]

    def _ids(self, text: str) -> Ids:
        ids = self.tokenizer.encode_one(text)
        if self._eos_text not in text or self.eos not in ids:
            return ids
        # Some vocabularies also have the token as an ordinary piece. Split it wherever it is spelled.
        head, tail = self._eos_text[0], self._eos_text[1:]
        first, *others = text.split(self._eos_text)
        parts = [first, *(part for other in others for part in (head, tail + other))]
        return self.tokenizer.encode(parts)[0]


def tokenize(unit: Unit) -> None:
    encoder, parse = Encoder(unit), msgspec.json.Decoder(Text).decode
    facts = {"name": unit.settings["name"], "dtype": encoder.dtype.name, "eos": encoder.eos}
    facts |= {"formats": unit.settings["formats"]} if unit.settings["formats"] else {}
    documents_done = tokens_done = 0
    for name, blocks in routed_files(unit):
        tokens, lengths, ids = [], list[int](), list[str]()
        for block in blocks:
            documents = [parse(line) for line in block]
            encoded, counts = encoder.encode([document.text for document in documents])
            tokens.append(encoded)
            lengths += counts
            ids += [document.id for document in documents]
        rows = index_rows(
            zip(lengths, ids, itertools.repeat(document_path(name, unit.settings["format"])), itertools.count(1))
        )
        publish_tokens(unit, tokens_path(name, unit.settings["name"]), b"".join(tokens), rows, facts)
        documents_done, tokens_done = documents_done + len(rows), tokens_done + rows[-1].end
    unit.count(Tally(documents_done, documents_done))
    unit.marker.notes = {"tokenizer": facts | {"vocabulary": encoder.tokenizer.vocabulary.size}, "tokens": tokens_done}
