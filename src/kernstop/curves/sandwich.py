"""A sandwich covariance that remains reliable for rows and clusters of high leverage."""

from typing import NamedTuple

import numpy as np

from kernstop.curves.features import warp_points
from kernstop.inference.arrays import Array
from kernstop.inference.linalg.factors import Basis, Features
from kernstop.inference.linalg.least_squares import compute_leverages
from kernstop.inference.tolerances import TINY_FLOAT64
from kernstop.inference.units import Clusters, Units

# Bounds the inflation of the residual of a unit that the fit nearly interpolates.
_MIN_RESIDUAL_FRACTION = 0.05
# The width of the moving average of squared residuals, in units. Tuned on a lognormal x.
_NEIGHBOUR_COUNT = 15
# Squares are shifted by this fraction of their local mean before the logarithm. Heuristic.
_LOG_SHIFT = 0.1


class Correction(NamedTuple):
    """The small-sample corrections of a sandwich.

    One squared residual is too noisy to estimate the variance of an influential unit. So a unit has
    at least min(1, `floor_per_leverage` × leverage) times the variance that its neighbours imply.
    """

    kernel_exponent: int  # 0 for HC2, and 1 for HC3 in the kernel's leverage
    floor_per_leverage: float


# Both floors were tuned on a lognormal x, with constant noise and with noise proportional to x.
NEARLY_UNBIASED = Correction(kernel_exponent=0, floor_per_leverage=1)
CONSERVATIVE = Correction(kernel_exponent=1, floor_per_leverage=3)


class Sandwich:
    """The leverage-adjusted sandwich estimator of one smoother.

    A cluster's residuals are split into their mean and the deviations from it, and each part is
    adjusted for its own leverage. A fixed effect absorbs all of the first and none of the second.

    Parameters
    ----------
    units : Units
        The independent rows or clusters.
    basis : ndarray of shape (n_terms, n)
        The orthonormal unpenalised terms.
    eigenvectors : Basis of shape (n, rank)
        The kernel's eigenvectors, orthogonal to `basis`.
    x, sqrt_weights : ndarray of shape (n,)
        The column that defines neighbours, and the square roots of the working weights.
    """

    def __init__(
        self, units: Units, basis: Array, eigenvectors: Basis, x: Array, sqrt_weights: Array
    ) -> None:
        self.units = units
        self.eigenvectors = eigenvectors
        self.sizes = units.sum_by_unit(np.ones(len(x)))
        warped = warp_points((x - x.min()) / (np.ptp(x) or 1), len(x))
        self.positions = units.sum_by_unit(warped) / self.sizes
        self.unit_order = np.argsort(self.positions, kind="stable")
        # Within each unit, the unit vector along which a shared effect shifts the weighted rows.
        norms = np.sqrt(units.sum_by_unit(sqrt_weights**2))
        self.direction = sqrt_weights / units.expand_to_rows(norms)
        self.term_leverages = compute_leverages(basis)
        if isinstance(units, Clusters):
            term_sums = Features(basis.T).sum_by_group(self.direction, units.labels)
            self.term_cluster_leverages = np.vecdot(term_sums, term_sums)
            # (n_clusters, rank): the leverage of each eigenvector on each cluster's mean.
            self.cluster_leverages = eigenvectors.sum_by_group(self.direction, units.labels) ** 2

    def compute_covariance(
        self, regressors: Basis, residuals: Array, shrinkage: Array, correction: Correction
    ) -> Array:
        """Return the covariance of the coefficients on `regressors`.

        `residuals` are those of the fit that multiplies each eigenvector by `shrinkage`.
        """
        units = self.units
        means, deviations, leverages = self._adjust_residuals(
            residuals, shrinkage, correction.kernel_exponent
        )
        floors = self._estimate_unit_variances(means, deviations)
        floors *= np.minimum(1, correction.floor_per_leverage * leverages)
        deficits = np.sqrt(np.maximum(floors - means**2, 0))
        errors = units.expand_to_rows(np.array([means, deficits])) * self.direction
        errors[0] += deviations
        return units.compute_sandwich(regressors, errors).sum(axis=0)

    def estimate_row_variances(self, residuals: Array, shrinkage: Array) -> Array:
        """Return a variance for each row that is smooth in x, so that no one residual sets it."""
        means, deviations, _ = self._adjust_residuals(residuals, shrinkage, kernel_exponent=0)
        return self.units.expand_to_rows(self._estimate_unit_variances(means, deviations))

    def compute_row_leverages(self, shrinkage: Array) -> Array:
        """Return the leverages of the unpenalised terms and of the kernel, of shape (2, n)."""
        scaled_eigenvectors = self.eigenvectors.rotate(np.diag(np.sqrt(shrinkage)))
        return np.array([self.term_leverages, scaled_eigenvectors.compute_squared_row_norms()])

    def _estimate_unit_variances(self, means: Array, deviations: Array) -> Array:
        """Return a smooth variance of each unit's mean, at least that of its `deviations`."""
        within_variances = self.units.sum_by_unit(deviations**2) / self.sizes
        return np.maximum(self._smooth_variances(means**2), within_variances)

    def _adjust_residuals(
        self, residuals: Array, shrinkage: Array, kernel_exponent: int
    ) -> tuple[Array, Array, Array]:
        """Return the inflated unit means and deviations from them, and each unit's leverage."""
        units = self.units
        row_leverages = self.compute_row_leverages(shrinkage)
        unit_leverages = row_leverages
        if isinstance(units, Clusters):
            unit_leverages = np.array(
                [self.term_cluster_leverages, self.cluster_leverages @ shrinkage]
            )
        within_leverages = row_leverages - units.expand_to_rows(unit_leverages) * self.direction**2
        means = units.sum_by_unit(residuals * self.direction)
        deviations = residuals - units.expand_to_rows(means) * self.direction
        return (
            means * _compute_inflation(unit_leverages, kernel_exponent),
            deviations * _compute_inflation(within_leverages.clip(0), kernel_exponent),
            unit_leverages.sum(axis=0),
        )

    def _smooth_variances(self, squares: Array) -> Array:
        """Return each unit's variance: a trend in x, times a moving average of `squares` / trend.

        The trend is log-linear in the warped x on each side of its median. A moving average alone
        is constant over the outermost units, which can span most of the range of a skewed x.
        """
        logarithms = np.log(squares + _LOG_SHIFT * self._average_neighbours(squares) + TINY_FLOAT64)
        centred = self.positions - 0.5
        design = np.column_stack([np.ones(len(squares)), centred, np.abs(centred)])
        log_trend = design @ np.linalg.lstsq(design, logarithms)[0]
        trend = np.exp(log_trend - log_trend.max())
        return trend * self._average_neighbours(squares / trend)

    def _average_neighbours(self, values: Array) -> Array:
        """Return the moving average of one value per unit, in the order of x."""
        width = min(_NEIGHBOUR_COUNT, len(values))
        window_means = np.convolve(values[self.unit_order], np.ones(width) / width, "valid")
        averages = np.empty(len(values))
        averages[self.unit_order] = np.pad(window_means, (width // 2, (width - 1) // 2), "edge")
        return averages


def _compute_inflation(leverages: Array, kernel_exponent: int) -> Array:
    """Return HC2 factors, or at exponent 1 HC3 in the kernel (MacKinnon and White, 1985)."""
    term_leverages, kernel_leverages = leverages
    fractions = np.maximum(1 - term_leverages - kernel_leverages, _MIN_RESIDUAL_FRACTION)
    fractions *= np.maximum(1 - kernel_leverages, _MIN_RESIDUAL_FRACTION) ** kernel_exponent
    return 1 / np.sqrt(fractions)
