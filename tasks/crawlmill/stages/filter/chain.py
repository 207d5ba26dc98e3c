"""Applies a recipe's filter steps in order, and names the reason for each drop."""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from crawlmill.assets.pins import Asset
from crawlmill.errors import RecipeError
from crawlmill.recipe.filters import Filter, UrlList
from crawlmill.stages.filter.lines import matches
from crawlmill.stages.filter.pages import Pages, Verdict
from crawlmill.stages.filter.urls import url_rule

# Each as "module:function", so that a recipe loads only its own rules' kernels.
TEXT_RULES = {
    "page_len_filter": "quality:page_length",
    "word_len_filter": "quality:word_length",
    "symbol_ratio_filter": "quality:symbols",
    "bullet_filter": "quality:bullets",
    "ellipsis_line_ratio_filter": "quality:ellipses",
    "alphabetic_word_ratio_filter": "quality:non_alphabetic_words",
    "stop_word_filter": "quality:stop_words",
    "massive_web_repetition_filter": "repetition:repetition",
    "newline_removal_modifier": "lines:limit_newlines",
    "word_count_adder": "lines:store_word_count",
    "ratio_line_modifier": "lines:delete_by_ratio",
    "regex_line_modifier": "lines:delete_by_regex",
    "line_len_modifier": "lines:delete_short",
    "substring_line_modifier": "lines:delete_substring",
    "word_removal_ratio_filter": "lines:too_many_words_removed",
    "fasttext_annotator": "language:score_with_fasttext",
    "cld2_annotator": "language:score_with_cld2",
    "score_annotator": "language:score_with_classifier",
    "float_filter": "language:score_out_of_bounds",
    "madlad400_sentence_annotator": "madlad:flag_sentences",
    "madlad400_rule_filter": "madlad:judge_sentences",
    "gopher_quality_filter": "gopher:quality",
    "gopher_repetition_filter": "gopher:repetition",
    "fineweb_quality_filter": "gopher:fineweb_lines",
    "c4_quality_filter": "c4:lines_and_pages",
    "bad_words_filter": "c4:bad_words",
    "pii_modifier": "personal:mask",
    "python_filter": "custom:judge",
}
TRIAL_TEXT = "The river rose overnight. The bridge was closed.\nNobody was hurt."


def _rule(name: str) -> Callable[[Pages, Any], Verdict]:
    return pkgutil.resolve_name(f"{__package__}.{TEXT_RULES[name]}")  # type: ignore[no-any-return]


class Chain:
    def __init__(self, settings: Filter, asset: Callable[[str], Asset]) -> None:
        self._asset = functools.cache(asset)
        steps = settings.pipeline.items()
        url_steps = [(key, step.kwargs) for key, step in steps if isinstance(step.kwargs, UrlList)]
        self._url_rules = [(key, url_rule(options, asset(options.banlist_file))) for key, options in url_steps]
        self._text_rules = [(key, _rule(step.name), step.kwargs) for key, step in steps if step.name in TEXT_RULES]

    def try_out(self) -> None:
        """Load every model and compile every pattern."""
        pages = Pages(pa.array([TRIAL_TEXT], pa.large_string()), [{}], self._asset)
        for key, rule, options in self._text_rules:
            try:
                rule(pages, options)
            except pa.ArrowInvalid as error:
                raise RecipeError(f"Filter step {key}: {error}. Patterns use RE2's syntax.") from None

    def url_reason(self, url: str) -> str | None:
        return next((key for key, is_banned in self._url_rules if is_banned(url)), None)

    def apply(self, texts: pa.Array, metadata: list[dict[str, Any]]) -> tuple[pa.Array, list[str | None]]:
        """The edited texts, and for each the reason to drop it or None. Annotators add to `metadata`."""
        pages = Pages(texts, metadata, self._asset)
        reasons = np.full(len(texts), None, object)

        def drop(reason: str, chosen: Any) -> None:
            if (chosen := chosen & pages.alive).any():
                reasons[chosen] = reason
                pages.drop(chosen)

        for key, rule, options in self._text_rules:
            verdict = rule(pages, options)
            if isinstance(verdict, dict):
                for detail, chosen in verdict.items():
                    drop(f"{key}:{detail}", chosen)
            elif verdict is not None:
                drop(key, verdict)
        drop("emptied_by_edits", ~matches(pages.texts(), r"\S"))
        return pages.texts(), reasons.tolist()
