"""A recipe's sections. docs/recipes.md describes each setting."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from crawlmill.recipe.base import Count, Positive, Settings, Share, unknown
from crawlmill.recipe.filters import Filter

Stage = Literal["extract", "filter", "exact", "minhash", "substring", "classify", "partition", "tokenize", "mix"]
STAGES: tuple[Stage, ...] = get_args(Stage)
NEEDS: dict[Stage, list[Stage]] = {"partition": ["classify"], "mix": ["classify", "partition", "tokenize"]}
Preprocess = Literal["none", "dclm", "ultra_fineweb", "keywords"]
MULTIPLES = {"K": "e3", "M": "e6", "B": "e9", "T": "e12"}


def _spelled_number(given: Any) -> Any:
    """Accept 2.5B and 1e9, which YAML reads as text."""
    if isinstance(given, str) and given:
        return float(given[:-1] + MULTIPLES.get(given[-1].upper(), given[-1]))
    return given


Amount = Annotated[int, BeforeValidator(_spelled_number), Field(ge=1)]


class Resiliparse(Settings):
    main_content: bool = True
    preserve_formatting: bool = True
    list_bullets: bool = True
    comments: bool = True
    alt_texts: bool = False
    links: bool = False
    form_fields: bool = False
    noscript: bool = False


class Extract(Settings):
    resiliparse: Resiliparse = Field(default_factory=Resiliparse)
    truncated: Literal["keep", "drop"] = "keep"  # Pages that the crawler cut short.
    text_field: str = "text"  # In JSON Lines and Parquet. Several, with commas between, are joined.
    day_first: bool | None = None  # How to read a date such as 01/02/2024.
    max_record_bytes: Amount = Field(default=32 << 20, le=1 << 30)
    max_tags: Amount = 500_000
    max_nesting: Amount = 4_000  # Of div elements, which cost quadratic time.
    timeout_seconds: float = Field(default=30, gt=0)  # A backstop for one page.


class Minhash(Settings):
    bands: Positive = Field(default=14, le=1024)
    rows: Positive = Field(default=8, le=64)
    ngram: Positive = Field(default=5, le=1024)
    shingles: Literal["words", "tokens"] = "words"
    tokenizer: str | None = None  # For shingles of tokens.
    verify: bool = True  # If false, whole connected components collapse, as in FineWeb.
    threshold: Share = 0.7  # The least similarity to its survivor at which a document is dropped.

    @model_validator(mode="after")
    def _has_tokenizer(self) -> Self:
        if self.shingles == "tokens" and not self.tokenizer:
            raise ValueError("shingles of tokens need minhash.tokenizer")
        return self


class Substring(Settings):
    min_length: int = Field(default=500, ge=16, le=100_000)  # Bytes.
    keep: Literal["one", "none"] = "one"  # Copies of each repeat.
    gap_width: Count = 20
    check_paragraph: bool = True
    check_newline: bool = False
    check_sentences: bool = False
    check_width: Count = 50
    proportion_removal: Share = 0.1  # The least share of a document that must remain.
    doc_min_length: Count = 200


class Classifier(Settings):
    model: str
    preprocess: Preprocess = "none"
    tokenizer: str | None = None  # For ultra_fineweb.
    max_text_length: Positive | None = None  # Bytes read.
    label: str | None = None  # For quality: the label whose probability is the score.
    rename: dict[str, str] = Field(default={})  # For topics: other names for labels.

    @model_validator(mode="after")
    def _has_tokenizer(self) -> Self:
        if self.preprocess == "ultra_fineweb" and not self.tokenizer:
            raise ValueError("ultra_fineweb preprocessing needs a tokenizer")
        return self


class Classify(Settings):
    topic: str | None = None  # Keys of `classifiers`.
    quality: str | None = None


class Partition(Settings):
    buckets: Positive = Field(default=20, le=1000)
    weight: Literal["documents", "tokens"] = "documents"
    sample_size: Amount = 100_000  # For each topic.


class Tokenize(Settings):
    tokenizer: str | None = None
    eos: int | str = "<|endoftext|>"  # A special token, or its id.
    dtype: Literal["auto", "uint16", "uint32"] = "auto"  # auto is what OLMo-core infers from the vocabulary.


class Mix(Settings):
    shares: dict[str, Annotated[float, Field(ge=0)]] | None = None  # By topic; null keeps the natural shares.
    budget: Amount | None = None  # Tokens.
    max_repeats: Positive = 7
    throwaway: float = Field(
        default=0.4, ge=0, lt=1
    )  # The share of each topic's tokens, lowest quality first, left out.
    write_shards: bool = False
    shard_tokens: Amount = 100_000_000


class Release(Settings):
    file_bytes: Amount = 256 << 20  # Of text in one file.
    max_removal: dict[Stage, Share] = Field(default={})  # By stage; above it the release is held back.
    min_documents: Count = 200  # A stage with fewer is not judged.


class Layout(Settings):
    """How work is cut into units. It never changes a result."""

    shard_bytes: Amount | None = None
    partitions: Positive | None = None
    bin_bytes: Amount = 32 << 20  # Of rows that a global step works on at once.


class Recipe(Settings):
    description: str = ""
    seed: int = Field(default=1, ge=0, lt=1 << 31)
    stages: list[Stage] = Field(default=list(STAGES))
    assets: dict[str, str] = Field(default={})
    extract: Extract = Field(default_factory=Extract)
    filter: Filter = Field(default_factory=Filter)
    minhash: Minhash = Field(default_factory=Minhash)
    substring: Substring = Field(default_factory=Substring)
    classifiers: dict[str, Classifier] = Field(default={})
    classify: Classify = Field(default_factory=Classify)
    partition: Partition = Field(default_factory=Partition)
    tokenize: Tokenize = Field(default_factory=Tokenize)
    mix: Mix = Field(default_factory=Mix)
    release: Release = Field(default_factory=Release)
    layout: Layout = Field(default_factory=Layout)

    @field_validator("stages", mode="before")
    @classmethod
    def _in_order(cls, given: Any) -> Any:
        names = [str(name).strip().lower() for name in (given if isinstance(given, list) else str(given).split(","))]
        if wrong := [name for name in names if name and name not in STAGES]:
            raise ValueError(unknown("stage", wrong[0], STAGES))
        return [stage for stage in STAGES if stage in names or stage == "extract"]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for stage in self.stages:
            if missing := [needed for needed in NEEDS.get(stage, []) if needed not in self.stages]:
                raise ValueError(f"the {stage} stage also needs {', '.join(missing)}")
        if "classify" in self.stages:
            for role, name in self.classify:
                if name not in self.classifiers:
                    raise ValueError(f"classify.{role}: {unknown('classifier', name, self.classifiers)}")
        counts_tokens = "partition" in self.stages and self.partition.weight == "tokens"
        if ("tokenize" in self.stages or counts_tokens) and not self.tokenize.tokenizer:
            raise ValueError("tokenize.tokenizer is not set")
        return self
