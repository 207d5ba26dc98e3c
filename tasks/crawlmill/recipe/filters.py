"""The filter steps and their `kwargs`, under datamap-rs's names where it has the step."""

from typing import Any, Literal, Self

from pydantic import Field, SerializeAsAny, model_validator

from crawlmill.recipe.base import Count, Positive, Settings, Share, unknown
from crawlmill.recipe.classifiers import Classifier

COUNTER_LINE = (
    r"^\W*\d[\d,.]*[kmb]?\s+(?:likes|shares|comments|retweets|reposts|quotes|bookmarks|upvotes|downvotes|downloads"
    r"|views|followers)\W*$"
)
UrlField = Literal["url", "metadata.url", "metadata.warc_url", "metadata.WARC-Target-URI"]


class NoOptions(Settings):
    pass


class UrlList(Settings):
    banlist_file: str
    exact_domain_match: bool = False  # The host or a parent domain is listed.
    exact_subdomain_match: bool = False  # The same.
    exact_url_match: bool = False  # The whole URL is listed, with or without its scheme.
    exact_part_match: bool = False  # Entries are whole words of the URL.
    match_substrings: bool = True  # If false, entries are whole words too.
    num_banned_substrs: Positive = 1  # Distinct entries needed.
    ignore_chars: list[str] = Field(default=[])  # Deleted from the URL and the entries before a substring search.
    url_key: UrlField = "url"  # All of these are read as the document's URL.
    alt_url_key: UrlField = "url"


class Bounds(Settings):
    lower_bound: float = 0
    upper_bound: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.upper_bound is not None and self.lower_bound > self.upper_bound:
            raise ValueError("lower_bound is above upper_bound")
        return self


class PageLength(Bounds):
    length_type: Literal["char", "word"] = "word"
    lower_bound: float = 1
    ignore_punctuation: bool = True

    @model_validator(mode="after")
    def _words_ignore_punctuation(self) -> Self:
        if self.length_type == "word" and not self.ignore_punctuation:
            raise ValueError("words are always counted without punctuation; remove ignore_punctuation")
        return self


class SymbolRatio(Settings):
    max_symbol_to_word_ratio: float = Field(ge=0)


class BulletRatio(Settings):
    max_bullet_ratio: Share


class MaxRatio(Settings):
    max_ratio: Share


class StopWords(Settings):
    count_unique: bool = False
    min_stop_word: Count = 2


class Newlines(Settings):
    max_consecutive: Positive = 2


class WordCount(Settings):
    word_count_field: str = "original_word_count"


class WordRemoval(WordCount):
    upper_bound: Share = 1


class LineRatio(Settings):
    check: Literal["uppercase", "numeric"]
    upper_bound: Share


class LineRegex(Settings):
    regex: str = COUNTER_LINE  # Searched for in each line, ignoring case.
    regex_string: str | None = None  # Instead: must match the whole line.


class LineLength(Settings):
    lower_bound: Count = 0


class LineSubstring(Settings):
    banlist: str = Field(min_length=1)  # A regex; case is ignored.
    location: Literal["any", "prefix", "suffix"] = "any"
    remove_substring_only: bool = True
    max_length: Count | None = None  # Lines with more whitespace-separated words are left alone.
    max_len: Count | None = None  # The same, as datamap-rs's code spells it.


class Output(Settings):
    output_field: str = Field(default="metadata.lang", pattern=r"^metadata\.[^.]+$")


class ScoreAnnotator(Output):
    output_field: str = Field(pattern=r"^metadata\.[^.]+$")
    classifier: Classifier


class Annotator(Output):
    max_text_length: Positive | None = None


class FastTextAnnotator(Annotator):
    fast_text_file: str
    k: Positive = 10
    threshold: Share = 0


class FloatBounds(Bounds):
    float_field: str = Field(pattern=r"^metadata\.")
    default: float = 0


class MadladAnnotator(Settings):
    cursed_regex_file: str | None = None  # Without it, rule 5 flags nothing.
    rules_to_include: list[Literal[2, 5]] = Field(default=[2, 5])


class MadladFilter(Settings):
    remove_too_short: bool = False
    rules_to_remove: list[list[Literal[2, 5]]] = Field(default=[])
    threshold: Share = 0.2


class GopherQuality(Settings):
    min_words: Count = 50
    max_words: Count = 100_000
    min_word_length: float = 3
    max_word_length: float = 10
    max_symbols: float = 0.1  # Hashes, and apart from them ellipses, for each token.
    max_bullet_lines: Share = 0.9
    max_ellipsis_lines: Share = 0.3
    min_alphabetic: Share = 0.8
    min_stop_words: Count = 2


class FineWebLines(Settings):
    min_ended_lines: Share = 0.12
    max_short_lines: Share = 0.67
    short_line_length: Count = 30
    max_repeated_characters: Share = 0.01
    max_newlines_a_word: float = 0.3


class C4Quality(Settings):
    terminal_punctuation: bool = True
    min_line_words: Count = 3
    min_sentences: Count = 5
    max_word_length: Positive = 1000
    code_marks: list[str] = Field(default=["{"])  # A line with one of these drops its page.


class BadWords(Settings):
    banlist_file: str


class Pii(Settings):
    emails: bool = True
    ip_addresses: bool = True


class PythonFunction(Settings):
    python_file: str
    function: str
    options: dict[str, Any] = Field(default={})  # Passed to it as keywords.


class TextHash(Settings):
    hash_source: Literal["text"] = "text"
    hash_destination: Literal["metadata.text_hash"] = "metadata.text_hash"
    num_bits: Literal[128] = 128


class AddId(Settings):
    id_key: Literal["id"] = "id"


ALWAYS_ON: dict[str, type[Settings]] = {"non_null_filter": NoOptions, "hash_annotator": TextHash, "add_id": AddId}
OPTIONS: dict[str, type[Settings]] = ALWAYS_ON | {
    "url_substring_filter": UrlList,
    "page_len_filter": PageLength,
    "word_len_filter": Bounds,
    "symbol_ratio_filter": SymbolRatio,
    "bullet_filter": BulletRatio,
    "ellipsis_line_ratio_filter": MaxRatio,
    "alphabetic_word_ratio_filter": MaxRatio,
    "stop_word_filter": StopWords,
    "newline_removal_modifier": Newlines,
    "massive_web_repetition_filter": NoOptions,
    "word_count_adder": WordCount,
    "ratio_line_modifier": LineRatio,
    "regex_line_modifier": LineRegex,
    "line_len_modifier": LineLength,
    "substring_line_modifier": LineSubstring,
    "word_removal_ratio_filter": WordRemoval,
    "fasttext_annotator": FastTextAnnotator,
    "cld2_annotator": Annotator,
    "score_annotator": ScoreAnnotator,
    "float_filter": FloatBounds,
    "madlad400_sentence_annotator": MadladAnnotator,
    "madlad400_rule_filter": MadladFilter,
    "gopher_quality_filter": GopherQuality,
    "gopher_repetition_filter": NoOptions,
    "fineweb_quality_filter": FineWebLines,
    "c4_quality_filter": C4Quality,
    "bad_words_filter": BadWords,
    "pii_modifier": Pii,
    "python_filter": PythonFunction,
}
NEEDS_EARLIER = {
    "word_removal_ratio_filter": "word_count_adder",
    "madlad400_rule_filter": "madlad400_sentence_annotator",
}


class FilterStep(Settings):
    name: str
    kwargs: SerializeAsAny[Settings]

    @model_validator(mode="before")
    @classmethod
    def _typed_kwargs(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("name"), str):
            raise ValueError(
                "there is no such step to change, and a new one needs a name. See `crawlmill recipes NAME`."
            )
        if given["name"] not in OPTIONS:
            raise ValueError(unknown("filter", given["name"], OPTIONS))
        return given | {"kwargs": OPTIONS[given["name"]].model_validate(given.get("kwargs"))}


class Filter(Settings):
    pipeline: dict[str, FilterStep] = Field(default={})  # In order. A step's key is the reason for its drops.

    @model_validator(mode="after")
    def _inputs_come_first(self) -> Self:
        steps = list(self.pipeline.values())
        for position, step in enumerate(steps):
            needed, field = NEEDS_EARLIER.get(step.name), getattr(step.kwargs, "word_count_field", None)
            earlier = {(other.name, getattr(other.kwargs, "word_count_field", None)) for other in steps[:position]}
            if needed and (needed, field) not in earlier:
                raise ValueError(f"{step.name} needs a {needed} before it" + f", for {field}" * bool(field))
        return self
