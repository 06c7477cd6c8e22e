"""The working response of local scoring, with Firth's pseudo-counts to keep the fit finite."""

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.null.families import Family

_MIN_VARIANCE = 1e-10
# Counts that differ by less than this fraction of their size differ only by rounding error.
_COUNT_TOLERANCE = 1e-9
# Bounds the part of a working residual that a pseudo-count contributes (heuristic). That part is
# half the variance of the fitted predictor at convergence, but can be arbitrarily large before.
_MAX_PSEUDO_RESIDUAL = 4


def compute_working_residuals(
    family: Family, y: Array, mean: Array, weights: Array, pseudo_counts: Array | float = 0.0
) -> tuple[Array, Array]:
    """Return the working residuals of `y` at `mean`, and their working weights.

    Each row gains `pseudo_counts` events, and as many non-events if `family` is binomial. With half
    the leverages as `pseudo_counts`, this is the adjusted score of Firth (1993).
    """
    totals = weights + 2 * pseudo_counts / family.max_mean
    min_variance = np.maximum(pseudo_counts / totals / _MAX_PSEUDO_RESIDUAL, _MIN_VARIANCE)
    variance = np.maximum(family.compute_variance(mean), min_variance)
    return ((weights * y + pseudo_counts) / totals - mean) / variance, totals * variance


def estimate_dispersion(residuals: Array, weights: Array) -> float:
    """Return a dispersion from working `residuals` that rows of tiny `weights` cannot dominate."""
    return float(np.sum((weights * residuals) ** 2) / weights.sum())


def compute_count_unit(counts: Array) -> float:
    """Return the size of one event: the smallest gap between `counts`, or 0 if all are equal."""
    distinct = np.unique(counts)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > _COUNT_TOLERANCE * distinct[1:]]
    return float(gaps.min()) if len(gaps) else 0.0
