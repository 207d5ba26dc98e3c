"""Every kind of quality scorer, behind one function. A higher score is better."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.assets.pins import Asset
from crawlmill.errors import RecipeError
from crawlmill.models.fasttext import LABEL_PREFIX, load_fasttext
from crawlmill.models.fasttext_file import carried_settings
from crawlmill.models.functions import load_function
from crawlmill.models.preprocess import preprocess
from crawlmill.models.tokenizer import load_tokenizer
from crawlmill.recipe.base import unknown
from crawlmill.recipe.classifiers import Classifier

Assets = Callable[[str], Asset]


class Batch:
    """Texts, with the forms made of them so far: a topic and a quality model often want the same."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts, self.prepared = texts, functools.cache(functools.partial(preprocess, texts))


Scorer = Callable[[Batch], NDArray[np.float32]]


class FastTextClassifier:
    """A fastText model with the form of text that it wants."""

    def __init__(self, settings: Classifier, asset: Assets) -> None:
        file = asset(settings.model or "")
        self._model, carried = load_fasttext(file), carried_settings(file.path)
        if settings.preprocess not in ("none", carried.get("preprocess", settings.preprocess)):
            raise RecipeError(
                f"{file.location} was trained on {carried['preprocess']} text, not {settings.preprocess}."
            )
        settings = Classifier.model_validate(carried | settings.model_dump(exclude_defaults=True))
        names = [label.removeprefix(LABEL_PREFIX) for label in self._model.labels]
        self.labels = [settings.rename.get(name, name) for name in names]
        self._label = (settings.label or "").removeprefix(LABEL_PREFIX)
        tokenizer = load_tokenizer(asset(settings.tokenizer)) if settings.tokenizer else None
        self._form = settings.preprocess, settings.max_text_length, tokenizer

    def predict(self, batch: Batch) -> NDArray[np.float32]:
        return self._model.predict(batch.prepared(*self._form))

    def scorer(self) -> Scorer:
        if self._label not in self.labels:
            raise RecipeError(f"The quality classifier has an {unknown('label', self._label, self.labels)}")
        return lambda batch: self.predict(batch)[:, self.labels.index(self._label)]


def _text_scorer(settings: Classifier, asset: Assets) -> Callable[[str], float]:
    tokenizer = asset(settings.tokenizer) if settings.tokenizer else None
    if settings.kind == "python":
        function = load_function(asset(settings.python_file or ""), settings.function or "")
        return functools.partial(function, **settings.options)
    if settings.kind == "kenlm":
        from crawlmill.models.perplexity import load_perplexity

        perplexity = load_perplexity(asset(settings.model or ""), tokenizer)
        return lambda text: -perplexity(text)
    from crawlmill.models.encoder import load_encoder

    return load_encoder(asset(settings.model or ""), asset(settings.config or ""), tokenizer, settings.label).score


def load_scorer(settings: Classifier, asset: Assets) -> Scorer:
    if settings.kind == "fasttext":
        return FastTextClassifier(settings, asset).scorer()
    if settings.kind == "length":
        return lambda batch: pc.utf8_length(batch.texts).to_numpy().astype(np.float32)
    score = _text_scorer(settings, asset)

    def checked(text: str) -> Any:
        if not isinstance(value := score(text), int | float | np.number) or not abs(value) < 1e38:
            raise RecipeError(f"{settings.function or settings.model} gave the score {value!r}, not a finite number.")
        return value

    form = "none" if settings.preprocess == "ultra_fineweb" else settings.preprocess, settings.max_text_length
    return lambda batch: np.array([checked(text) for text in batch.prepared(*form).to_pylist()], np.float32)
