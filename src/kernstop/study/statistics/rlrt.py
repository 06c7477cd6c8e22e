"""The restricted likelihood ratio test of a polynomial against a penalised spline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.validation import check_integer
from kernstop.study.statistics import Statistic, StatisticDesign
from kernstop.study.statistics.kernel_matrix import standardise_columns

# Positive values of λ times the largest eigenvalue. Sharing this grid between the observed and
# the simulated statistics keeps the test exact.
_VARIANCE_RATIOS = np.exp(np.linspace(-8, 20, 141))
_RANK_TOLERANCE = 1e-6  # on singular values, relative to the largest
_ROUNDING_TOLERANCE = 1e-10  # on the largest singular value, relative to the unprojected basis


class _Spectrum(NamedTuple):
    """The spline basis after the null model is projected off, with eigenvalues μ."""

    eigenvectors: Array  # (n, rank)
    # (rank + 1, ratios): 1 / (1 + λμ), then 1 for the remainder, times ∏(1 + λμ)^(1/residual_df).
    weights: Array
    residual_df: int

    def maximise_likelihood_ratio(self, squares: Array) -> Array:
        """Return the statistic for each row of squared coordinates followed by the remainder.

        Twice the log ratio at λ is −residual_df · log(`squares @ weights` / Σ `squares`), so the
        search needs one matrix product, and one logarithm per row.
        """
        minima = (self.weights.T @ squares.T).min(axis=0)
        ratios = np.divide(squares.sum(axis=1), minima, out=np.ones(len(minima)), where=minima > 0)
        return self.residual_df * np.log(np.maximum(ratios, 1))


@dataclass(frozen=True)
class RLRT(Statistic):
    """Crainiceanu and Ruppert's restricted likelihood ratio test against a penalised spline.

    The alternative adds truncated powers (x − κ)₊ᵖ with independent N(0, λσ²) coefficients, where
    p is the degree of the null polynomial. A constant null thus has a piecewise constant spline.
    So does the zero null, whose intercept is one more random coefficient. The statistic is twice
    the log of the restricted likelihood ratio for λ = 0. x must have one column.

    Parameters
    ----------
    knots : int, default 20
        The number of knots κ, at equally spaced quantiles of the distinct values of x. There is
        at most one fewer than there are distinct values.
    calibration : str, default "gaussian"
        The authors' spectral simulation of the exact null distribution for Gaussian errors of
        unknown variance, or another resampling calibration of `Statistic`.

    References
    ----------
    Crainiceanu, C. M. and Ruppert, D. (2004). Likelihood ratio tests in linear mixed models with
    one variance component. Journal of the Royal Statistical Society B 66, 165–185.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> RLRT().test(x, np.sin(6 * x), null_model="linear", n_resamples=99).pvalue
    0.01
    """

    knots: int = 20
    calibration: str = "gaussian"
    vectorized = True
    scale_invariant = True

    def __post_init__(self) -> None:
        check_integer("knots", self.knots, 1)

    def prepare(self, design: StatisticDesign) -> _Spectrum:
        """Return the spectrum of the spline basis."""
        if design.x.ndim > 1:
            raise ValueError(f"x must have one column for RLRT; got {design.x.shape[1]}")
        basis = self._build_basis(design) * design.sqrt_weights
        vectors, singular_values, _ = np.linalg.svd(design.project_off(basis).T, False)
        if singular_values[0] <= _ROUNDING_TOLERANCE * np.linalg.norm(basis):
            raise ValueError(
                f"x must have more distinct values than null_model={design.null_model} and the "
                f"covariates fit exactly; got {len(np.unique(design.x))}"
            )
        singular_values /= singular_values[0]
        rank = np.count_nonzero(singular_values > _RANK_TOLERANCE)
        variances = 1 + np.outer(np.append(singular_values[:rank] ** 2, 0), _VARIANCE_RATIOS)
        determinants = np.exp(np.log(variances).sum(axis=0) / design.residual_df)
        return _Spectrum(vectors[:, :rank], determinants / variances, design.residual_df)

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the statistic of each row of `residuals`."""
        squares = (residuals @ design.prepared.eigenvectors) ** 2
        remainders = np.maximum(np.vecdot(residuals, residuals) - squares.sum(axis=1), 0)
        return design.prepared.maximise_likelihood_ratio(np.column_stack([squares, remainders]))

    def draw_resampled_statistics(
        self, design: StatisticDesign, size: int, rng: np.random.Generator
    ) -> Callable[[Array], Array] | None:
        """Return the spectral simulation of the null distribution, whose cost is independent of n.

        Under the null, the squared coordinates and the remainder are independent χ² variables.
        """
        if self.calibration != "gaussian":
            return None
        spectrum = design.prepared
        rank = spectrum.eigenvectors.shape[1]
        squares = rng.standard_normal((size, rank)) ** 2
        # Unlike `chisquare`, `gamma` allows 0 degrees of freedom.
        remainders = rng.gamma((design.residual_df - rank) / 2, 2, size)
        statistics = spectrum.maximise_likelihood_ratio(np.column_stack([squares, remainders]))
        return lambda residuals: statistics

    def _build_basis(self, design: StatisticDesign) -> Array:
        """Return the terms that have random coefficients, one per row."""
        x = standardise_columns(design.x)[:, 0]
        values = np.unique(x)
        knot_count = min(self.knots, len(values) - 1)
        indices = np.arange(1, knot_count + 1) * (len(values) - 1) / (knot_count + 1)
        differences = x - np.interp(indices, np.arange(len(values)), values)[:, None]
        polynomial = NULLS[design.null_model]
        if not polynomial.has_intercept:
            return np.vstack([np.ones(design.n), differences > 0])
        return (differences > 0) * differences**polynomial.degree
