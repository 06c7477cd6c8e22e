"""A Bayes factor for a grid: autocorrelated noise alone, against an effect in white noise.

Both hypotheses give autocorrelated null residuals. They differ in the residuals around a fitted
effect, which remain autocorrelated only under the first. Lags count rows, so gaps are ignored.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.timeseries.likelihood import compute_reml_from_products
from kernstop.inference.noise.timeseries.process_family import (
    MIN_RESIDUAL_DOF,
    has_sparse_differences,
)
from kernstop.inference.noise.timeseries.processes import LongMemory
from kernstop.inference.tolerances import TINY_FLOAT64

# The cost is quadratic in the number of bins.
MAX_BIN_COUNT = 128
# The noise processes, with equal prior probabilities. Heuristic.
RHOS = np.array([0.45, 0.6, 0.75, 0.85, 0.93, 0.99])
# The range of the memory parameter d = H − ½. Weaker memory resembles a weak effect. Its
# information is proportional to n·d², so above `WEAK_MEMORY_ROWS` rows the lower limit falls as
# 1/√n. Tuned on the power for the seven signals at n = 200.
MEMORY_RANGE = (0.25, 0.45)
MEMORY_COUNT = 5
WEAK_MEMORY_ROWS = 256
# The values of g in Zellner's prior on an effect's coefficients. The k-th has prior weight 1/k.
G_VALUES = 4.0 ** np.arange(1, 13)
G_PRIORS = 1 / np.arange(1, 13) / np.sum(1 / np.arange(1, 13))
# The prior probabilities of no effect, a smooth signal, a polynomial and a dictionary term.
# Tuned on long memory and a dozen effects, on grids of 20 to 320 values.
HYPOTHESIS_PRIORS = np.array([0.1, 0.2, 0.25, 0.45])
# The prior on effects. Heuristic. The widths are fractions of the grid's range.
MAX_POLYNOMIAL_DEGREE = 16
CUTOFF_COUNT = 10
MAX_CUTOFF = 32
ROLL_OFF_EXPONENT = 10
MAX_FREQUENCY_COUNT = 64
TERM_WIDTHS = (1 / 6, 1 / 12, 1 / 24)
# A term with less than this fraction of its squared norm outside the null model is omitted.
MIN_TERM_FRACTION = 1e-8


class BinnedSeries(NamedTuple):
    """Null residuals as sums over bins, scaled so that each response's sum of squares is 1."""

    null: Array  # orthonormal rows, of shape (n_terms, n_bins)
    between: Array  # orthogonal to `null`, of shape (n_responses, n_bins)
    within_squares: Array  # (n_responses,)
    bin_width: int

    @classmethod
    def build(cls, null: Array, residuals: Array) -> BinnedSeries:
        """Bin the columns. Those after the last complete bin are dropped."""
        bin_width = -(-null.shape[1] // MAX_BIN_COUNT)
        bin_count = null.shape[1] // bin_width
        null, residuals = (
            rows[:, : bin_count * bin_width].reshape(len(rows), bin_count, bin_width)
            for rows in (null, residuals)
        )
        # As in `Timeline.aggregate_null_basis`, terms that vary mostly within bins are dropped.
        null = null.sum(axis=2) / np.sqrt(bin_width)
        fractions, directions = np.linalg.eigh(null @ null.T)
        null = orthonormalise(directions[:, fractions > 0.5].T @ null)
        between = project_off(null, residuals.sum(axis=2) / np.sqrt(bin_width))
        within = residuals.var(axis=2).sum(axis=1) * bin_width
        total = np.vecdot(between, between) + within + TINY_FLOAT64
        return cls(null, between / np.sqrt(total)[:, None], within / total, bin_width)

    def take(self, mask: Array) -> BinnedSeries:
        return self._replace(between=self.between[mask], within_squares=self.within_squares[mask])

    @property
    def row_count(self) -> int:
        return self.null.shape[1] * self.bin_width


def detect_correlated_noise(null: Array, residuals: Array, min_log_factor: float) -> Array:
    """Return whether each response's log Bayes factor for noise exceeds `min_log_factor`.

    `null` has orthonormal rows, and `residuals` has shape (n_responses, n). Both are in grid order.
    """
    is_detected = np.zeros(len(residuals), bool)
    series = BinnedSeries.build(null, residuals)
    if series.null.shape[1] - len(series.null) < MIN_RESIDUAL_DOF:
        return is_detected
    noise_precisions, signal_precisions, signal_priors = _build_precisions(
        series.null.shape[1], series.row_count
    )
    noise_logs = compute_spectral_evidence(series, noise_precisions)
    noise_evidence = np.logaddexp.reduce(noise_logs) - np.log(len(noise_logs))
    # The prior mass of white noise alone bounds the factor, which usually saves the other terms.
    is_possible = noise_evidence - np.log(HYPOTHESIS_PRIORS[0]) > min_log_factor
    is_possible &= ~has_sparse_differences(series.between)
    if is_possible.any():
        series = series.take(is_possible)
        signal_logs = compute_spectral_evidence(series, signal_precisions)
        parts = np.broadcast_arrays(
            0.0,
            np.logaddexp.reduce(signal_logs + np.log(signal_priors)[:, None]),
            *compute_regression_evidence(series),
        )
        white_evidence = np.logaddexp.reduce(parts + np.log(HYPOTHESIS_PRIORS)[:, None])
        is_detected[is_possible] = noise_evidence[is_possible] - white_evidence > min_log_factor
    return is_detected


def compute_spectral_evidence(series: BinnedSeries, precisions: Array) -> Array:
    """Return log Bayes factors against white noise, of shape (n_spectra, n_responses).

    `precisions` are those of the cosine coefficients, relative to that within bins. The likelihood
    is Whittle's approximation to REML.
    """
    cosines = _build_cosine_basis(series.null.shape[1])
    null_coefficients, coefficients = series.null @ cosines.T, series.between @ cosines.T
    weighted = precisions[:, None] * null_coefficients
    loglikelihoods = compute_reml_from_products(
        weighted @ null_coefficients.T,
        weighted @ coefficients.T,
        precisions @ (coefficients**2).T + series.within_squares,
        series.row_count,
    )
    return loglikelihoods + np.log(precisions).sum(axis=1, keepdims=True) / 2


def compute_regression_evidence(series: BinnedSeries) -> Array:
    """Return the log Bayes factors of a polynomial and of a dictionary term against white noise.

    The result has shape (2, n_responses).
    """
    dof = series.row_count - len(series.null)
    polynomials = _build_polynomial_basis(series.null)
    degrees = np.arange(1, len(polynomials) + 1)
    degree_priors = 1 / degrees / np.sum(1 / degrees)
    terms, term_priors = _build_dictionary(series.null.shape[1])
    squared_norms = (1 - np.square(terms @ series.null.T).sum(axis=1)).clip(MIN_TERM_FRACTION)
    evidence = np.empty((2, len(series.between)))
    for index, values in enumerate(series.between):
        unexplained = 1 - np.cumsum((polynomials @ values) ** 2)
        evidence[0, index] = _integrate_g_prior(unexplained, degrees, dof, degree_priors)
        unexplained = 1 - (terms @ values) ** 2 / squared_norms
        evidence[1, index] = _integrate_g_prior(unexplained, 1, dof, term_priors)
    return evidence


def _integrate_g_prior(unexplained: Array, sizes: Array | int, dof: int, priors: Array) -> float:
    """Return the log of the prior-weighted sum of some regressions' Bayes factors.

    Each regression has `sizes` terms, and leaves the fraction `unexplained` of the variance.
    """
    g = G_VALUES[:, None]
    logs = ((dof - sizes) * np.log1p(g) - dof * np.log1p(g * unexplained.clip(0))) / 2
    largest = logs.max()
    # The clip avoids slow subnormals.
    return float(largest + np.log(G_PRIORS @ np.exp((logs - largest).clip(-60)) @ priors))


@lru_cache(4)
def _build_cosine_basis(n: int) -> Array:
    cosines = np.cos(np.pi / n * np.outer(np.arange(n), np.arange(n) + 0.5))
    return cosines / np.linalg.norm(cosines, axis=1, keepdims=True)


@lru_cache(4)
def _build_precisions(bin_count: int, row_count: int) -> tuple[Array, Array, Array]:
    """Return the precisions of the noise processes and of smooth signals, and the latter's priors.

    A smooth signal has a flat spectrum up to a cutoff, and is added to white noise.
    """
    indices = np.arange(bin_count)
    # A power law is infinite at frequency 0, so it is evaluated inside the first band.
    densities = _compute_densities((np.pi * indices).clip(1) / row_count, row_count)
    higher = np.geomspace(np.pi * bin_count / row_count, np.pi, MAX_BIN_COUNT)
    higher_densities = np.average(_compute_densities(higher, row_count), axis=1, weights=higher)
    cutoffs = np.geomspace(2, max(2, min(bin_count, row_count // 2, MAX_CUTOFF)), CUTOFF_COUNT)
    gains = 1 / (1 + (indices / cutoffs[:, None]) ** ROLL_OFF_EXPONENT)
    variances = 1 + G_VALUES[:, None, None] * gains
    priors = G_PRIORS.repeat(CUTOFF_COUNT) / CUTOFF_COUNT
    return higher_densities[:, None] / densities, 1 / variances.reshape(-1, bin_count), priors


def _compute_densities(frequencies: Array, row_count: int) -> Array:
    """Return the processes' spectral densities, of shape (n_processes, n_frequencies)."""
    rhos = RHOS[:, None]
    autoregressive = 1 / ((1 - rhos) ** 2 + 4 * rhos * np.sin(frequencies / 2) ** 2)
    min_memory = MEMORY_RANGE[0] * min(1, np.sqrt(WEAK_MEMORY_ROWS / row_count))
    exponents = 0.5 + np.geomspace(min_memory, MEMORY_RANGE[1], MEMORY_COUNT)
    laws = [LongMemory(hurst, row_count).compute_density(frequencies) for hurst in exponents]
    return np.vstack([autoregressive, *laws])


def _build_polynomial_basis(null: Array) -> Array:
    """Return orthonormal polynomials of increasing degree, projected off `null`."""
    term_count, n = null.shape
    degree = min(max((n - term_count) // 3, 2), MAX_POLYNOMIAL_DEGREE)
    legendre = np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree).T
    basis = null
    for polynomial in legendre:
        remainder = polynomial - basis @ polynomial @ basis
        if remainder @ remainder > MIN_TERM_FRACTION * (polynomial @ polynomial):
            basis = np.vstack([basis, remainder / np.linalg.norm(remainder)])
    return basis[term_count:]


@lru_cache(4)
def _build_dictionary(n: int) -> tuple[Array, Array]:
    """Return terms of norm 1 and their prior probabilities, which are equal in total by type.

    The types are sinusoids, level shifts, sigmoids and Gaussian peaks.
    """
    positions = (np.arange(n) + 0.5) / n
    # The frequencies, in half cycles, are a quarter cycle apart. Each has four phases.
    half_cycles = np.arange(1, min(n, MAX_FREQUENCY_COUNT) + 1).repeat(4) / 2
    phases = np.resize(np.arange(4) / 4, len(half_cycles))
    sinusoids = np.cos(np.pi * (np.outer(half_cycles, positions - 0.5) + phases[:, None]))
    blocks = [(sinusoids, 1 / half_cycles), (np.triu(np.ones((n, n)), 1)[:-1], np.ones(n - 1))]
    widths, centres = np.array([(w, c) for w in TERM_WIDTHS for c in np.arange(0, 1.001, w / 2)]).T
    distances = (positions - centres[:, None]) / widths[:, None]
    blocks += [(np.tanh(distances), widths), (np.exp(-(distances**2).clip(0, 100) / 2), widths)]
    terms = np.vstack([block for block, _ in blocks])
    priors = np.concatenate([weights / weights.sum() / len(blocks) for _, weights in blocks])
    return terms / np.linalg.norm(terms, axis=1, keepdims=True), priors
