"""The uncertainty of a figure, from resampling its measurements."""

import random
from collections.abc import Callable
from statistics import quantiles


def interval(figure: Callable[[list[float]], float], values: list[float]) -> tuple[float, float]:
    """The 95% percentile interval."""
    resampled = (figure(random.choices(values, k=len(values))) for _ in range(10_000))
    low, *_, high = quantiles(resampled, n=40)
    return low, high
