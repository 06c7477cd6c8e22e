"""Kernel gradient descent, stopped by Mallows' Cp, and the covariance of its estimate."""

import numpy as np
lazy from scipy.linalg import block_diag

from kernstop.curves.bands import Estimate
from kernstop.curves.features import SINGULAR_FEATURE_COUNT
from kernstop.curves.sandwich import CONSERVATIVE, NEARLY_UNBIASED, Sandwich
from kernstop.curves.series_noise import CurveNoise
from kernstop.inference.arrays import Array
from kernstop.inference.kernel.spectrum import compute_spectrum
from kernstop.inference.linalg.factors import Features, Residualised
from kernstop.inference.linalg.least_squares import compute_orthonormal_transform
from kernstop.inference.method.iteration import ConstantSteps
from kernstop.inference.units import Clusters

_STEP_GRID = 2.0 ** np.arange(0, 40, 0.5)
# To reduce bias, descent runs for _UNDERSMOOTHING_FACTOR times the step count that minimises Cp.
# The band allows for the remaining bias in two ways. It includes _BIAS_WEIGHT times the bias term
# in Wahba's (1983) Bayesian covariance, which is spread over x. It also includes the change in the
# fit at _PILOT_FACTOR times the steps, which is largest at a kink or a peak. All three were tuned
# on the uniform cells of the coverage experiment.
_UNDERSMOOTHING_FACTOR = 2**1.5
_BIAS_WEIGHT = 1.25
_PILOT_FACTOR = 8
# The penalty per df (heuristic). Mallows' (1973) value of 2 occasionally undersmooths severely.
_CP_PENALTY = 2.2
# With G units the penalty grows by this number over G (heuristic), since few clusters give noisy
# variances. The corrected AIC of Hurvich and Tsai (1989) has the same purpose.
_SMALL_SAMPLE_UNITS = 4
# The minimum df per curve (heuristic), so that the band covers weak curvature that Cp omits.
_MIN_DF = 3.5
# If the score of a singular feature exceeds _SINGULARITY_THRESHOLD standard errors, the band has an
# extra error of _SINGULAR_WEIGHT times its bias, which the critical value multiplies by about 3.
# Both were tuned on log x for an exponential x, against the width of the uniform cells.
_SINGULARITY_THRESHOLD = 1
_SINGULAR_WEIGHT = 0.45


class Smoother:
    """A partially linear fit: generalised least squares on `terms`, and descent on the residuals.

    Parameters
    ----------
    features : Features
        The kernel features, unweighted.
    terms : ndarray of shape (n_terms, n)
        The unpenalised terms, unweighted.
    x, y, sqrt_weights : ndarray of shape (n,)
        The column that varies, the working response, and the square roots of its weights.
    noise : CurveNoise
        Provides the whitening transform, the independent units and any excess covariance.
    has_unit_variance : bool
        Whether the weighted response has variance 1, as a Bernoulli one does.
    distinct_count, curve_count : int
        The numbers of distinct x values and of curves, which bound the df.
    min_steps : float
        A lower bound on the step count.
    """

    def __init__(
        self,
        features: Features,
        terms: Array,
        x: Array,
        y: Array,
        sqrt_weights: Array,
        noise: CurveNoise,
        has_unit_variance: bool,
        distinct_count: int,
        curve_count: int,
        min_steps: float,
    ) -> None:
        model, self.excess_factor = noise
        self.units = model.units
        self.curve_count = curve_count
        self.is_variance_known = has_unit_variance and model.is_white and self.units.count == len(y)
        columns = model.whiten(terms * sqrt_weights)
        response = model.whiten(y * sqrt_weights)
        self.transform = compute_orthonormal_transform(columns)
        self.basis = self.transform @ columns
        self.whitened_features = model.whiten_features(features.scale_rows(sqrt_weights))
        self.spectrum = compute_spectrum(self.whitened_features, self.basis)
        self.basis_coefficients = self.basis @ response
        self.residuals = response - self.basis_coefficients @ self.basis
        self.projections = self.spectrum.eigenvectors.project(self.residuals)
        self.sandwich = Sandwich(
            self.units, self.basis, self.spectrum.eigenvectors, x, sqrt_weights
        )
        self.steps = max(self._select_steps(distinct_count, curve_count), min_steps)
        self.filter = self._compute_filters(np.array([self.steps]))[0]

        coefficients = self.filter * self.projections
        self.feature_coefficients = self.spectrum.rotation @ coefficients
        term_coefficients = self.basis_coefficients - self.spectrum.offset @ coefficients
        self.fitted = features.combine(self.feature_coefficients)
        self.fitted += term_coefficients @ self.transform @ terms

    @property
    def df(self) -> float:
        """The effective degrees of freedom: the trace of the smoother matrix."""
        return len(self.basis) + float(self.filter.sum())

    def compute_leverages(self) -> Array:
        """Return the diagonal of the smoother matrix of the whitened response, of shape (n,)."""
        return self.sandwich.compute_row_leverages(self.filter).sum(axis=0)

    def _compute_filters(self, steps: Array) -> Array:
        """Return the shrinkage factors of the eigenvectors, of shape (len(steps), rank)."""
        eigenvalues = self.spectrum.eigenvalues
        return ConstantSteps().filters(eigenvalues / eigenvalues[0], steps)

    def _select_steps(self, distinct_count: int, curve_count: int) -> float:
        """Return a multiple of the step count that minimises Cp, within the bounds on the df."""
        filters = self._compute_filters(_STEP_GRID)
        df = filters.sum(axis=1)
        residual_dof = len(self.residuals) - len(self.basis)
        is_allowed = df <= min(residual_dof, 2 * distinct_count * curve_count) / 3
        if isinstance(self.units, Clusters):
            is_allowed &= filters @ self.sandwich.cluster_leverages.mean(axis=0) <= 1 / 3
        max_index = int(is_allowed[1:].sum())
        covariance = np.eye(len(self.projections))
        if not self.is_variance_known:
            residuals = self._compute_residuals(filters[max_index])
            covariance = self.sandwich.compute_covariance(
                self.spectrum.eigenvectors, residuals, filters[max_index], NEARLY_UNBIASED
            )
        variances = covariance.diagonal() * (1 + _SMALL_SAMPLE_UNITS / self.units.count)
        cp = _CP_PENALTY * filters @ variances - (filters * (2 - filters)) @ self.projections**2
        cp_steps = _STEP_GRID[cp[: max_index + 1].argmin()]
        # The factor 0.99 keeps rounding error from skipping a grid point.
        index = np.searchsorted(_STEP_GRID, 0.99 * _UNDERSMOOTHING_FACTOR * cp_steps)
        min_index = np.searchsorted(df, _MIN_DF * curve_count)
        return float(_STEP_GRID[min(max(index, min_index), max_index)])

    def _compute_residuals(self, shrinkage: Array) -> Array:
        """Return the whitened residuals of the fit with the filter `shrinkage`."""
        return self.residuals - self.spectrum.eigenvectors.combine(shrinkage * self.projections)

    def predict(self, features: Array, terms: Array) -> tuple[Estimate, Estimate]:
        """Return the fit and its kernel component, which has mean zero under the null.

        `features` has shape (n_points, rank), and `terms` has shape (n_terms, n_points).
        """
        spectrum = self.spectrum
        basis = (self.transform @ terms).T
        eigenvectors = features @ spectrum.rotation - basis @ spectrum.offset
        rank = len(self.filter)
        term_count = len(self.basis)
        # The eigenvectors followed by the basis, as one matrix.
        rotation = np.pad(spectrum.rotation, [(0, 0), (0, term_count)])
        offset = np.hstack([spectrum.offset, -np.eye(term_count)])
        regressors = Residualised(self.whitened_features.rotate(rotation), self.basis, offset)
        covariance = np.eye(rank + term_count)
        residuals = self._compute_residuals(self.filter)
        if not self.is_variance_known:
            covariance = self.sandwich.compute_covariance(
                regressors, residuals, self.filter, CONSERVATIVE
            )
        excess_loadings = regressors.project(self.excess_factor)
        covariance += excess_loadings.T @ excess_loadings
        squared_bias = _BIAS_WEIGHT * self.filter * (1 - self.filter) * covariance.diagonal()[:rank]
        shrinkage = np.append(self.filter, np.ones(term_count))
        covariance = covariance * np.outer(shrinkage, shrinkage)
        values = eigenvectors @ (self.filter * self.projections)
        deviation = Estimate(values, eigenvectors, covariance[:rank, :rank].copy())
        covariance[np.diag_indices(rank)] += squared_bias
        pilot_filter = self._compute_filters(np.array([_PILOT_FACTOR * self.steps]))[0]
        bias = (pilot_filter - self.filter) * self.projections
        covariance[:rank, :rank] += np.outer(bias, bias)
        fitted = values + basis @ self.basis_coefficients
        design = np.hstack([eigenvectors, basis])
        singular_biases = self._estimate_singular_biases(features, design, residuals)
        covariance = block_diag(covariance, np.eye(singular_biases.shape[1]))
        return Estimate(fitted, np.hstack([design, singular_biases]), covariance), deviation

    def _estimate_singular_biases(self, features: Array, design: Array, residuals: Array) -> Array:
        """Return the bias that each significant singular feature implies, as one column each.

        It is the part of the feature that the smoother misses, times the feature's coefficient in
        `residuals`. `features` and `design`, the eigenvectors and the basis, are at the points.
        """
        eigenvectors = self.spectrum.eigenvectors
        variances = np.ones(len(residuals))
        if not self.is_variance_known:
            variances = self.sandwich.estimate_row_variances(residuals, self.filter)
        feature_count = features.shape[1]
        blocks = np.eye(feature_count).reshape(self.curve_count, -1, feature_count)
        biases = [np.empty((len(features), 0))]
        for selector in blocks[:, -SINGULAR_FEATURE_COUNT:].reshape(-1, feature_count):
            column = self.whitened_features.combine(selector)
            ridge = np.mean(column**2)  # bounds the slope if the smoother reproduces the column
            term_coefficients = self.basis @ column
            column = column - term_coefficients @ self.basis
            coefficients = self.filter * eigenvectors.project(column)
            missed = column - eigenvectors.combine(coefficients)
            score = column @ residuals
            if abs(score) > _SINGULARITY_THRESHOLD * np.sqrt(missed**2 @ variances):
                smoothed = design @ np.append(coefficients, term_coefficients)
                slope = _SINGULAR_WEIGHT * score / (column @ missed + ridge)
                biases.append(slope * (features @ selector - smoothed))
        return np.column_stack(biases)
