"""The settings of a model that scores or labels texts."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from crawlmill.recipe.base import Positive, Settings

Preprocess = Literal["none", "dclm", "ultra_fineweb", "keywords"]
NEEDED = {
    "fasttext": ["model"],
    "encoder": ["model", "config", "tokenizer"],
    "kenlm": ["model"],
    "length": [],
    "python": ["python_file", "function"],
}


class Classifier(Settings):
    kind: Literal["fasttext", "encoder", "kenlm", "length", "python"] = "fasttext"
    model: str | None = None
    preprocess: Preprocess = "none"
    tokenizer: str | None = None  # For ultra_fineweb and encoders; for KenLM, a SentencePiece model.
    max_text_length: Positive | None = None  # Bytes read.
    label: str | None = None  # For quality: the label whose probability is the score.
    rename: dict[str, str] = Field(default={})  # For topics: other names for labels.
    config: str | None = None  # An encoder's config.json.
    python_file: str | None = None
    function: str | None = None
    options: dict[str, Any] = Field(default={})

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if missing := [name for name in NEEDED[self.kind] if not getattr(self, name)]:
            raise ValueError(f"a classifier of kind {self.kind} needs {', '.join(missing)}")
        if self.preprocess == "ultra_fineweb" and not self.tokenizer:
            raise ValueError("ultra_fineweb preprocessing needs a tokenizer")
        return self
