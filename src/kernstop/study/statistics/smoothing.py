"""Classical tests that smooth the null model's residuals with a Gaussian kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from kernstop.inference.arrays import Array
from kernstop.inference.validation import check_positive
from kernstop.study.statistics import Statistic, StatisticDesign
from kernstop.study.statistics.kernel_matrix import (
    FactoredKernelMatrix,
    KernelMatrix,
    build_kernel_matrix,
    build_kernel_matrix_and_square,
    standardise_columns,
)
from kernstop.study.statistics.resampling import MULTIPLIERS

# c_K = K(0) − ½∫K² and r_K = c_K / ∫(K − ½K∗K)², for the standard normal density K.
_C_K = (1 - 1 / math.sqrt(8)) / math.sqrt(2 * math.pi)
_R_K = (1 - 1 / math.sqrt(8)) / (1 / math.sqrt(2) - 1 / math.sqrt(3) + 1 / 8)
# Added to the local variance of x, in squared bandwidths. The slope at an isolated x is then 0.
_SLOPE_RIDGE = 1e-10


@dataclass(frozen=True)
class _KernelStatistic(Statistic):
    """A statistic with a bandwidth, in standard deviations of each column of x."""

    bandwidth: float | None = None
    vectorized = True

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            check_positive("bandwidth", self.bandwidth)

    def _select_bandwidth(self, design: StatisticDesign) -> float:
        """Return `bandwidth`, or by default the normal reference rule's."""
        return self.bandwidth or 1.06 * design.n ** (-1 / (4 + _count_columns(design)))

    def _scale_points(self, design: StatisticDesign) -> Array:
        """Return x with shape (n, d), centred and in units of the bandwidth."""
        return standardise_columns(design.x) / self._select_bandwidth(design)


@dataclass(frozen=True)
class Zheng(_KernelStatistic):
    """Zheng's test: the studentised kernel-weighted sum of products of residuals.

    The statistic is Σ Kᵢⱼ eᵢ eⱼ / √(2 Σ Kᵢⱼ² eᵢ² eⱼ²), with both sums over i ≠ j. K is the
    Gaussian kernel, or its product over several columns of x. Tied rows have Kᵢⱼ = 1.

    Parameters
    ----------
    bandwidth : float, optional
        In standard deviations of each of the d columns of x. The default is the normal
        reference rule, 1.06 n^(−1/(4 + d)).
    calibration : str, default "reference"
        The standard normal limit, or another calibration of `Statistic`. The limit ignores the
        null fit, so it is conservative if the null has more than a constant.

    References
    ----------
    Zheng, J. X. (1996). A consistent test of functional form via nonparametric estimation
    techniques. Journal of Econometrics 75, 263–289.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> Zheng().test(x, np.sin(6 * x), null_model="linear").pvalue < 0.001
    True
    """

    calibration: str = "reference"
    scale_invariant = True
    reference_name = "normal limit"

    def prepare(self, design: StatisticDesign) -> tuple[KernelMatrix, KernelMatrix]:
        """Return the matrices of Kᵢⱼ and of Kᵢⱼ²."""
        return build_kernel_matrix_and_square(self._scale_points(design))

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the statistic of each row of `residuals`, or 0 where its variance is 0."""
        kernel, squared_kernel = design.prepared
        variances = 2 * squared_kernel.sum_off_diagonal(residuals**2)
        deviations = np.sqrt(np.where(variances > 0, variances, np.inf))
        return kernel.sum_off_diagonal(residuals) / deviations

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return the upper tail of the standard normal distribution."""
        return special.ndtr(-statistics)


@dataclass(frozen=True)
class HardleMammen(_KernelStatistic):
    """Härdle and Mammen's test: the distance between a kernel fit and the smoothed null fit.

    That difference is the Nadaraya–Watson fit m to the residuals. The statistic is
    h^(d/2) Σ m(xᵢ)²: the authors' integral, weighted by the empirical distribution of x. The
    kernel is Gaussian, or its product over the d columns of x.

    Parameters
    ----------
    bandwidth : float, optional
        h, in standard deviations of each column of x. The default is the normal reference rule,
        1.06 n^(−1/(4 + d)).
    calibration, multipliers, rescale_residuals : optional
        As in `Statistic`. The default is the wild bootstrap of the null model's unscaled
        residuals, with Mammen's multipliers.

    References
    ----------
    Härdle, W. and Mammen, E. (1993). Comparing nonparametric versus parametric regression fits.
    Annals of Statistics 21, 1926–1947.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> HardleMammen().test(x, np.sin(6 * x), n_resamples=99).pvalue
    0.01
    """

    calibration: str = "wild"
    multipliers: str = "mammen"
    rescale_residuals: bool = False

    def prepare(self, design: StatisticDesign) -> KernelMatrix:
        """Return the kernel matrix."""
        return build_kernel_matrix(self._scale_points(design))

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the statistic of each row of `residuals`."""
        return self._compute_scale(design) * design.prepared.sum_squared_means(residuals)

    def draw_resampled_statistics(
        self, design: StatisticDesign, size: int, rng: np.random.Generator
    ) -> Callable[[Array], Array] | None:
        """Return the plain wild bootstrap as one matrix product, without forming the resamples.

        The draws are those of the generic wild bootstrap, and the product is in single precision.
        """
        kernel = design.prepared
        is_plain = self.calibration == "wild" and not self.rescale_residuals
        if not (is_plain and design.groups is None and isinstance(kernel, FactoredKernelMatrix)):
            return None
        low, high, probability = MULTIPLIERS[self.multipliers]
        is_low = (rng.random((size, design.n)) < probability).astype(np.float32)
        factor = design.project_off(kernel.smoother_factor.T)  # refits the null to each resample

        def compute_statistics(residuals: Array) -> Array:
            norm = np.linalg.norm(residuals) or 1.0  # keeps the terms within float32's range
            terms = factor * (residuals / norm)
            scores = (low - high) * (is_low @ terms.astype(np.float32).T) + high * terms.sum(axis=1)
            return self._compute_scale(design) * norm**2 * np.vecdot(scores, scores)

        return compute_statistics

    def _compute_scale(self, design: StatisticDesign) -> float:
        return self._select_bandwidth(design) ** (_count_columns(design) / 2)


class _LocalLinearSmoother(NamedTuple):
    """The fit to v is `level_weights` · K v + `slope_weights` · K (`points` · v)."""

    kernel: KernelMatrix
    points: Array
    level_weights: Array
    slope_weights: Array

    def smooth(self, values: Array) -> Array:
        levels = self.level_weights * self.kernel.multiply(values)
        return levels + self.slope_weights * self.kernel.multiply(self.points * values)


@dataclass(frozen=True)
class GLRT(_KernelStatistic):
    """The generalised likelihood ratio test, with a local linear fit as the alternative.

    The statistic is λ = (n/2) log(RSS₀/RSS₁). RSS₁ remains after a local linear fit, with a
    Gaussian kernel, to the null model's residuals. For a zero, constant or linear null that is
    the fit to y itself; for other nulls it avoids smoothing bias. x must have one column.

    Parameters
    ----------
    bandwidth : float, optional
        h, in standard deviations of x. The default is the normal reference rule, 1.06 n^(−1/5).
    calibration : str, default "reference"
        The Wilks-type limit, or another calibration of `Statistic`. In the limit, r_K λ is χ²
        with r_K c_K range(x)/h degrees of freedom, where r_K = 2.5375 and c_K = 0.2579. It
        ignores the number of terms in the null and gaps in x, so its size is approximate.

    References
    ----------
    Fan, J., Zhang, C. and Zhang, J. (2001). Generalized likelihood ratio statistics and Wilks
    phenomenon. Annals of Statistics 29, 153–193.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> GLRT().test(x, np.sin(6 * x), null_model="linear").pvalue < 0.001
    True
    """

    calibration: str = "reference"
    scale_invariant = True
    reference_name = "Wilks-type χ² limit"

    def prepare(self, design: StatisticDesign) -> _LocalLinearSmoother:
        """Return the local linear smoother."""
        if design.x.ndim > 1:
            raise ValueError(f"x must have one column for GLRT; got {_count_columns(design)}")
        kernel = build_kernel_matrix(self._scale_points(design))
        points = kernel.points[:, 0]
        means, mean_squares = kernel.multiply(np.stack([points, points**2])) / kernel.row_sums
        slopes = (points - means) / (np.maximum(mean_squares - means**2, 0) + _SLOPE_RIDGE)
        return _LocalLinearSmoother(
            kernel, points, (1 - slopes * means) / kernel.row_sums, slopes / kernel.row_sums
        )

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return λ for each row of `residuals`, or 0 for a row of zeros."""
        errors = residuals - design.prepared.smooth(residuals)
        sums_of_squares = [np.vecdot(residuals, residuals), np.vecdot(errors, errors)]
        null, alternative = np.log(np.maximum(sums_of_squares, np.finfo(float).tiny))
        return design.n / 2 * (null - alternative)

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return the upper tail of the χ² limit."""
        df = _R_K * _C_K * np.ptp(design.prepared.points)
        return special.chdtrc(df, _R_K * np.maximum(statistics, 0))


def _count_columns(design: StatisticDesign) -> int:
    return design.x.size // design.n
