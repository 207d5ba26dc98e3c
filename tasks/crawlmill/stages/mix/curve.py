"""Dolma 3's quality upsampling curve.

A topic's buckets lie on [0, 1] in order of quality, as wide as their share of its tokens. Those below a cut-off `a` are
left out. Above it, a token is repeated C * (x - a)^p * exp(growth * (x - a)) times.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
POWERS = np.linspace(0.01, 2, 20).tolist()
MAX_GROWTH = 2.0
TERMS = np.arange(30)  # Of the exponential's series, which is exact to rounding for growth up to 2.
FACTORIALS = np.cumprod(np.maximum(TERMS, 1.0))
SLACK = 1e-9


class Fit(NamedTuple):
    power: float
    growth: float
    factors: Floats


class Curve:
    def __init__(self, tokens: list[int], throwaway: float, max_repeats: float) -> None:
        """`tokens` is what each non-empty bucket has, lowest quality first."""
        edges = np.cumsum([0, *tokens]) / sum(tokens)
        self._widths = np.array(tokens) / sum(tokens)
        self._above = np.maximum(edges - edges[:-1][edges[:-1] <= throwaway + SLACK][-1], 0)
        self._cap = max_repeats

    @property
    def most_repeats(self) -> float:
        """The greatest ratio of tokens asked to tokens held that the flattest curve can meet."""
        means = self._series(POWERS[0])[:, 0]
        return float(self._cap * (means * self._widths).sum() / means[-1])

    def fit(self, repeats: float) -> Fit:
        """The steepest curve with this mean that keeps the top bucket within the cap."""

        def factors(series: Floats, growth: float) -> Floats:
            means = (series * growth**TERMS).sum(axis=1)
            return np.asarray(means * repeats / (means * self._widths).sum())

        for power in reversed(POWERS):
            if factors(series := self._series(power), 0)[-1] <= self._cap + SLACK:
                break
        low, high = (MAX_GROWTH, MAX_GROWTH) if factors(series, MAX_GROWTH)[-1] <= self._cap else (0.0, MAX_GROWTH)
        while high - low > SLACK:
            middle = (low + high) / 2
            low, high = (middle, high) if factors(series, middle)[-1] <= self._cap else (low, middle)
        return Fit(power, low, factors(series, low))

    def _series(self, power: float) -> Floats:
        """For each bucket, its mean of the curve as a power series in the growth."""
        exponents = power + TERMS + 1
        integrals = self._above[:, None] ** exponents / (exponents * FACTORIALS)
        return np.asarray(np.diff(integrals, axis=0) / self._widths[:, None])


class Flat(Curve):
    """Takes the same share of every bucket above the cut-off: stratified sampling."""

    @property
    def most_repeats(self) -> float:
        return float(self._cap * self._above[-1])

    def fit(self, repeats: float) -> Fit:
        return Fit(0, 0, (self._above[1:] > 0) * repeats / self._above[-1])
