"""Gives each document a topic and a quality score."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.corpus.shard import Shard, amended
from crawlmill.corpus.tables import TEXT, column
from crawlmill.corpus.verdicts import write_verdicts
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.errors import AssetError, RecipeError
from crawlmill.models.fasttext import LABEL_PREFIX, TRIAL_TEXTS, load_fasttext
from crawlmill.models.preprocess import preprocess
from crawlmill.models.tokenizer import load_tokenizer
from crawlmill.recipe.base import unknown
from crawlmill.recipe.schema import Classifier

FOLDER_NAME = re.compile(r"\w[\w.&+-]{0,99}")


class Scorer:
    def __init__(self, inputs: Inputs, role: str) -> None:
        self.settings = settings = Classifier.model_validate(inputs.settings[role])
        self.model = load_fasttext(inputs.asset(settings.model))
        names = [label.removeprefix(LABEL_PREFIX) for label in self.model.labels]
        self.labels = [settings.rename.get(name, name) for name in names]
        tokenizer = load_tokenizer(inputs.asset(settings.tokenizer)) if settings.tokenizer else None
        self.form = settings.preprocess, settings.max_text_length, tokenizer


class Classifiers:
    def __init__(self, inputs: Inputs) -> None:
        self._topic, self._quality = Scorer(inputs, "topic"), Scorer(inputs, "quality")
        self.topics = self._topic.labels
        if unsafe := [topic for topic in self.topics if not FOLDER_NAME.fullmatch(topic)]:
            raise AssetError(f"The topic {unsafe[0]!r} cannot name a folder. Give it another name under `rename`.")
        label = (self._quality.settings.label or "").removeprefix(LABEL_PREFIX)
        if label not in self._quality.labels:
            raise RecipeError(f"The quality classifier has an {unknown('label', label, self._quality.labels)}")
        self._good = self._quality.labels.index(label)

    def classify(self, texts: pa.Array) -> tuple[pa.Array, NDArray[np.float32]]:
        prepared = {form: preprocess(texts, *form) for form in {self._topic.form, self._quality.form}}
        topics = self._topic.model.predict(prepared[self._topic.form]).argmax(axis=1)
        quality = self._quality.model.predict(prepared[self._quality.form])[:, self._good]
        return pa.array(self.topics, TEXT).take(topics), quality


def prepare(inputs: Inputs) -> None:
    if "topic" in inputs.settings:
        Classifiers(inputs).classify(pa.array(TRIAL_TEXTS, TEXT))


def classify(unit: Unit) -> None:
    """In a pool, the scores of the datasets listed as `scored` stand. If all are, there are no models."""
    shard = Shard(unit, unit.index)
    documents, results = shard.documents_not_of(unit.settings.get("scored", ())), []
    if len(documents):
        classifiers = Classifiers(unit)
        results = [classifiers.classify(column(batch, "text")) for batch in shard.with_text(documents)]
    topics = pa.chunked_array([topic for topic, _ in results], TEXT)
    quality = pa.chunked_array([score for _, score in results], pa.float32())
    write_verdicts(unit, shard, doc=documents["doc"], topic=topics, quality=quality)
    everyone = amended(shard.documents.select(["doc", "topic"]), pa.table({"doc": documents["doc"], "topic": topics}))
    unit.marker.notes["topics"] = dict(sorted(Counter(everyone["topic"].to_pylist()).items()))
