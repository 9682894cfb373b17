"""Confidence intervals for figures that differ from round to round."""
from collections.abc import Sequence
from math import exp, inf, log, sqrt
from statistics import mean, stdev
from typing import NamedTuple

# Student's t for 95%, by degrees of freedom from 1.
T_95 = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228]


class Interval(NamedTuple):
    middle: float
    low: float
    high: float

    def text(self, digits: int = 1) -> str:
        bounds = f"{self.low:,.{digits}f} to {self.high:,.{digits}f}" if self.high - self.low < inf else "one round"
        return f"{self.middle:,.{digits}f} ({bounds})"


def mean_of(values: Sequence[float]) -> Interval:
    """With its 95% interval."""
    freedom = len(values) - 1
    if not freedom:
        return Interval(values[0], -inf, inf)
    t = T_95[freedom - 1] if freedom <= len(T_95) else 1.96 + 2.7 / freedom  # within 0.5% from there on
    middle, margin = mean(values), t * stdev(values) / sqrt(len(values))
    return Interval(middle, middle - margin, middle + margin)


def percent_rise(traced: Sequence[float], untraced: Sequence[float]) -> Interval:
    """The geometric mean of each round against the untraced one beside it, so that a drift of the machine cancels."""
    logarithms = mean_of([log(value / plain) for value, plain in zip(traced, untraced, strict=True)])
    return Interval(*(100 * (exp(bound) - 1) for bound in logarithms))


def percent_lost(traced: Sequence[float], untraced: Sequence[float]) -> Interval:
    rise = percent_rise(traced, untraced)
    return Interval(-rise.middle, -rise.high, -rise.low)
