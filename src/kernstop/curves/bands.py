"""Simultaneous confidence bands for a linear estimate."""

from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, make_streams
from kernstop.inference.linalg.least_squares import compute_covariance_root
from kernstop.inference.null.families import Family
from kernstop.inference.tolerances import TINY_FLOAT64

_DRAW_COUNT = 1000
# A limit is sought within this distance of the fit on the link scale, down to rounding error.
_MAX_LIMIT_DISTANCE = 50.0
_BISECTION_COUNT = 52


class Estimate(NamedTuple):
    """Estimated values, whose errors have covariance design @ covariance @ designᵀ."""

    values: Array  # (n_points,)
    design: Array  # (n_points, n_coefficients)
    covariance: Array  # (n_coefficients, n_coefficients)

    def compute_half_widths(
        self, grid_size: int, level: float, unit_count: int, seed: int
    ) -> Array:
        """Return the half-widths of the sup-t band (Montiel Olea and Plagborg-Møller, 2019).

        The critical value is the simulated `level` quantile of the maximum |t| over the first
        `grid_size` points, with `unit_count` − 1 degrees of freedom.
        """
        rng = make_streams(seed)("band")
        scales = np.sqrt(self.covariance.diagonal().clip(1e-200))
        correlation = self.covariance / np.outer(scales, scales)
        loadings = self.design * scales @ compute_covariance_root(correlation)
        standard_errors = np.sqrt(np.vecdot(loadings, loadings))
        normals = rng.standard_normal((len(scales), _DRAW_COUNT), np.float32)
        standardised = loadings / (standard_errors[:, None] + TINY_FLOAT64)
        maxima = np.abs(standardised[:grid_size].astype(np.float32) @ normals).max(axis=0)
        maxima /= np.sqrt(rng.chisquare(unit_count - 1, _DRAW_COUNT) / (unit_count - 1))
        return standard_errors * np.sort(maxima)[int(level * _DRAW_COUNT)] + TINY_FLOAT64


def compute_likelihood_limits(family: Family, predictor: Array, half_widths: Array) -> Array:
    """Convert Wald intervals on the link scale to likelihood-ratio limits, of shape (2, n_points).

    Each point is treated as the mean of a sample from `family` whose Wald interval has the given
    half-width h. Its limits are where the Kullback–Leibler divergence from the fit is h²V(μ)/2.
    Near a bound of the mean, the Wald interval is too long on the inner side (Hauck and Donner,
    1977) and too short on the outer side.
    """
    mean = family.compute_mean(predictor)
    cumulant = family.compute_cumulant(predictor)
    max_divergence = half_widths**2 * family.compute_variance(mean) / 2
    shifts = np.zeros((2, len(predictor)))
    increment = np.array([[-_MAX_LIMIT_DISTANCE], [_MAX_LIMIT_DISTANCE]])
    for _ in range(_BISECTION_COUNT):
        increment /= 2
        candidates = shifts + increment
        divergence = family.compute_cumulant(predictor + candidates) - cumulant - mean * candidates
        shifts = np.where(divergence <= max_divergence, candidates, shifts)
    return predictor + shifts
