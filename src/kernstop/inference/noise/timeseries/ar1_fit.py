"""Bayesian estimation of the AR(1) coefficient ρ of a series that may contain a smooth signal.

The prior and the thresholds are heuristic. docs/robustness.md gives the resulting size and power.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.kernel.kernels import Sobolev
from kernstop.inference.kernel.spectrum import compute_spectrum
from kernstop.inference.linalg.factors import Features
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.timeseries.likelihood import compute_reml_loglikelihood
from kernstop.inference.noise.timeseries.timeline import Timeline, whiten_ar1

# The grid is uniform in θ = −log(1 − ρ), because the long-run variance is proportional to exp(2θ).
THETA_GRID = 0.01 * np.arange(-60, 530)
RHO_GRID = -np.expm1(-THETA_GRID)
# A spike-and-slab prior: most evenly spaced x are designs, with ρ = 0. The slab's flat tail leaves
# it to the data to exclude a random walk.
PRIOR = 0.01 * ((1 - RHO_GRID) ** 3 + 0.002) + 0.55 * (THETA_GRID == 0)
# ρ is significant if the posterior mean of θ exceeds this many posterior standard deviations.
SIGNIFICANT_Z_SCORE = 2.5
# Above this ρ, the estimate may reflect an oscillation that the small basis cannot fit.
REFIT_ABOVE_RHO = 0.3
# Below this `variance_dof`, the widened null distribution could mask even a strong signal.
REFIT_BELOW_DOF = 20
# Beside a strong signal, a larger ρ only reflects lack of fit.
MAX_RHO_WITH_SIGNAL = 0.8
MAX_SMOOTH_TERMS = 48
MAX_BINS = 1024


class AR1Estimate(NamedTuple):
    """An estimate of ρ. See `Noise` for `variance_dof` and `max_df`."""

    rho: float
    variance_dof: float
    max_df: float
    is_significant: bool = False
    has_strong_signal: bool = False


INDEPENDENT = AR1Estimate(0.0, np.inf, np.inf)


class AR1Estimator:
    """Estimates ρ around a small smooth basis, or around a large one if the signal is strong.

    The part of an oscillation that the small basis misses would be mistaken for autocorrelation.
    `null` has orthonormal rows of length n_times.
    """

    def __init__(self, null: Array) -> None:
        self.null = null
        n = null.shape[1]
        self.small_model = _AR1Regression(null, max(n // 10, min(n // 6, 10)))

    @cached_property
    def large_model(self) -> _AR1Regression:
        term_count = min((self.null.shape[1] - len(self.null)) // 3, MAX_SMOOTH_TERMS)
        if term_count <= self.small_model.term_count:
            return self.small_model
        return _AR1Regression(self.null, term_count)

    def estimate_correlations(self, series: Array) -> list[AR1Estimate]:
        """Return an estimate for each row of `series`, which has shape (n_responses, n_times)."""
        estimates = self.small_model.estimate_correlations(self.small_model.compute_rss(series))
        indices = np.flatnonzero(
            [
                is_significant or rho > REFIT_ABOVE_RHO or variance_dof < REFIT_BELOW_DOF
                for rho, variance_dof, _, is_significant, _ in estimates
            ]
        )
        if len(indices):
            rss = self.large_model.compute_rss(series[indices])
            has_signal = self._detect_strong_signal(series[indices], rss[:, -1])
            refits = self.large_model.estimate_correlations(rss[has_signal])
            for index, refit in zip(indices[has_signal], refits, strict=True):
                rho = min(refit.rho, MAX_RHO_WITH_SIGNAL)
                estimates[index] = refit._replace(
                    rho=rho, variance_dof=np.inf, has_strong_signal=True
                )
        return estimates

    def _detect_strong_signal(self, series: Array, rss: Array) -> Array:
        """Run an F test of the large basis at the largest ρ, rejecting at 3 SE of log F."""
        rho = RHO_GRID[-1]
        term_count, dof = self.large_model.term_count, self.large_model.dof
        residuals = project_off(orthonormalise(whiten_ar1(self.null, rho)), whiten_ar1(series, rho))
        critical_value = np.exp(3 * np.sqrt(2 / term_count + 2 / dof))
        return np.vecdot(residuals, residuals) > rss * (1 + critical_value * term_count / dof)


class _AR1Regression:
    """Generalised least squares on `null` and some smooth terms, at every ρ of RHO_GRID.

    The precision matrix is (1 − ρ)²I + ρΔᵀΔ, where Δ is the first difference. It equals the AR(1)
    precision except in its two corners, and one eigendecomposition serves every ρ.
    """

    def __init__(self, null: Array, term_count: int) -> None:
        self.null = null
        self.term_count = min(term_count, MAX_SMOOTH_TERMS)
        n = null.shape[1]
        # The smooth terms are functions of the row index, not of x, because AR(1) lags count rows.
        bin_count = min(n, MAX_BINS)
        bin_index = None if bin_count == n else np.arange(n) * bin_count // n
        midpoints = (np.arange(bin_count) + 0.5) / bin_count
        features = Features(Sobolev().factor(midpoints, self.term_count + 1), bin_index)
        spectrum = compute_spectrum(features, null)
        self.smooth = spectrum.eigenvectors

        # At ρ = 1, whitening is Δ.
        self.null_differences = whiten_ar1(null, 1.0)
        feature_differences = Timeline(np.arange(n)).whiten_ar1_features(features, 1.0)
        self.smooth_differences = spectrum.apply_rotation(
            feature_differences, self.null_differences
        )
        null_gram = self.null_differences @ self.null_differences.T
        cross = self.smooth_differences.project(self.null_differences)
        gram = np.block([[null_gram, cross], [cross.T, self.smooth_differences.compute_gram()]])
        eigenvalues, self.rotation = np.linalg.eigh(gram)

        rho = RHO_GRID
        self.information = (1 - rho[:, None]) ** 2 + rho[:, None] * eigenvalues
        precision_logdet = np.log((1 - rho) * (1 - rho ** (2 * n)) / (1 + rho))
        self.log_determinant = precision_logdet - np.log(self.information).sum(axis=1)
        self.dof = n - len(eigenvalues)

    def compute_rss(self, series: Array) -> Array:
        """Return the whitened residual sums of squares, of shape (n_responses, len(RHO_GRID))."""
        residuals = project_off(self.null, series)
        residuals = residuals - self.smooth.combine(self.smooth.project(residuals))
        differences = whiten_ar1(residuals, 1.0)
        scores = np.hstack(
            [differences @ self.null_differences.T, self.smooth_differences.project(differences)]
        )
        return (
            np.outer(np.vecdot(residuals, residuals), (1 - RHO_GRID) ** 2)
            + np.outer(np.vecdot(differences, differences), RHO_GRID)
            - RHO_GRID**2 * ((scores @ self.rotation) ** 2 @ (1 / self.information).T)
        )

    def estimate_correlations(self, rss: Array) -> list[AR1Estimate]:
        loglikelihoods = compute_reml_loglikelihood(rss, self.log_determinant, self.dof)
        return [self._summarise_posterior(row) for row in loglikelihoods]

    def _summarise_posterior(self, loglikelihood: Array) -> AR1Estimate:
        posterior = np.exp(loglikelihood - loglikelihood.max()) * PRIOR
        posterior /= posterior.sum()
        mean = posterior @ THETA_GRID
        variance = max(posterior @ (THETA_GRID - mean) ** 2, 1e-5)  # about the grid's resolution
        # Slightly negative estimates offset positive ones. Strongly negative ones come from cycles
        # that AR(1) does not describe, and would understate the long-run variance.
        mean = max(mean, -1.5 / np.sqrt(self.null.shape[1]))
        # Rounding lets responses share a spectral model. Adding 0.0 turns −0.0 into 0.0.
        rho = float(-np.expm1(-round(mean, 2))) + 0.0
        is_significant = mean > SIGNIFICANT_Z_SCORE * np.sqrt(variance)
        # Satterthwaite's approximation: exp(2θ) has relative variance 4·Var(θ) = 2/dof.
        return AR1Estimate(rho, 0.5 / variance, 2 * self.term_count, is_significant)
