"""The posterior mean of a piecewise linear function of a covariate, with unknown change points.

Selected steps miss some jumps and misplace others, and the error that x and y then share biases
the score. The error of a posterior mean given x has mean zero given x, so with that term in the
null model the bias cancels. The prior is a product partition model (Barry and Hartigan, 1993).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.null.splines import Spline

# Change points lie between bins. An odd count keeps the edges off the data, so that the bins are
# invariant to the sign of the covariate.
_MAX_BINS = 201
# The prior was checked on square waves, sawtooth waves and random steps at n = 200. The variances
# of a segment's level and of its slope in the standardised covariate are relative to the target's.
_LEVEL_VARIANCE = 1.0
_SLOPE_VARIANCE = 0.25


class PiecewiseFit(NamedTuple):
    """The posterior of a piecewise linear regression."""

    fitted: Array  # (n,): the posterior mean
    log_bayes_factor: float  # against a constant mean


def fit_piecewise_linear(
    spline: Spline, target: Array, change_counts: Sequence[float]
) -> PiecewiseFit:
    """Regress `target`, (n,), on the variable of `spline`, averaging over all segmentations.

    The prior odds of a change point after a bin are a count over the number of bins. That count is
    the one in `change_counts` with the largest marginal likelihood.
    """
    target = target - target.mean()
    z = (spline.values - spline.values.mean()) / spline.values.std()
    bin_index = spline.find_quantile_bins(_MAX_BINS)
    moments = np.array([np.bincount(bin_index, w) for w in (None, z, z * z, target, z * target)])
    bin_count = moments.shape[1]
    noise_variance = _estimate_noise_variance(target, moments[0], moments[3])
    noise_fraction = noise_variance / target.var()

    # A segment is the bins from `starts` to `stops`, exclusive.
    starts, stops = np.triu_indices(bin_count + 1, 1)
    cumulative = np.pad(moments.cumsum(axis=1), ((0, 0), (1, 0)))
    counts, z_sums, z_squares, sums, cross_products = cumulative[:, stops] - cumulative[:, starts]
    z_means = z_sums / counts
    scores = np.array([sums, cross_products - z_means * sums])
    prior_precisions = noise_fraction / np.array([[_LEVEL_VARIANCE], [_SLOPE_VARIANCE]])
    precisions = np.array([counts, (z_squares - z_means * z_sums).clip(0)]) + prior_precisions
    levels, slopes = coefficients = scores / precisions
    log_likelihoods = coefficients * scores / noise_variance - np.log(precisions / prior_precisions)

    log_odds = np.log(np.divide(change_counts, bin_count))
    segment_weights = log_likelihoods.sum(axis=0) / 2
    log_weights = np.full((bin_count + 1, bin_count + 1), -np.inf)
    log_weights[stops, starts] = segment_weights
    totals = _sum_over_segmentations(np.array([log_weights, log_weights[::-1, ::-1].T]), log_odds)
    log_prior_totals = log_odds + (bin_count - 1) * np.log1p(np.exp(log_odds))
    log_bayes_factors = totals[:, 0, -1] - log_prior_totals
    best = log_bayes_factors.argmax()
    forward, backward = totals[best, 0], totals[best, 1, ::-1]
    segment_weights += log_odds[best] - forward[-1]
    probabilities = np.exp(forward[starts] + segment_weights + backward[stops])

    def average_segments(values: Array) -> Array:
        added, removed = (
            np.bincount(ends, probabilities * values, bin_count + 1) for ends in (starts, stops)
        )
        return (added - removed).cumsum().take(bin_index)

    fitted = average_segments(levels - slopes * z_means) + average_segments(slopes) * z
    return PiecewiseFit(fitted, float(log_bayes_factors[best]))


def compute_serial_score(spline: Spline, target: Array) -> float:
    """Return the lag-one autocorrelation of the bin sums of `target`, over its null deviation."""
    sums = np.bincount(spline.find_quantile_bins(_MAX_BINS), target - target.mean())
    return float(sums[1:] @ sums[:-1] / (sums @ sums + 1e-18) * np.sqrt(len(sums)))


def _estimate_noise_variance(target: Array, counts: Array, sums: Array) -> float:
    """Pool the variance within bins with the differences of adjacent bins (Rice, 1984)."""
    means = sums / counts
    differences = np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    squares = target @ target - sums @ means + differences.sum()
    return float(max(squares / (len(target) - 1), 1e-6 * target.var()))


def _sum_over_segmentations(log_weights: Array, log_odds: Array) -> Array:
    """Return, for each k, the log of the total weight of the segmentations of the first k bins.

    `log_weights` has the axes direction, stop and start. Each segment also has the prior
    `log_odds`, of shape (n_priors,). The result has the axes prior, direction and k.
    """
    totals = np.zeros((len(log_odds), *log_weights.shape[:2]))
    for stop in range(1, totals.shape[2]):
        terms = totals[..., :stop] + log_weights[:, stop, :stop]
        largest = terms.max(axis=2)
        sums = np.exp(terms - largest[..., None]).sum(axis=2)
        totals[..., stop] = largest + np.log(sums) + log_odds[:, None]
    return totals
