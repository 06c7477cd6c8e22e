"""Tests that add a series of terms in x to the null model: the F test and order selection."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from kernstop.inference.arrays import Array
from kernstop.inference.settings import check_choice
from kernstop.inference.validation import check_integer
from kernstop.study.statistics import Statistic, StatisticDesign

# A term is dropped as collinear if orthogonalisation leaves less than this fraction of its norm.
_RANK_TOLERANCE = 1e-9
# The terms of the limit distribution, as in Consentino and Claeskens (2010, Table 1).
_LIMIT_ORDERS = np.arange(1, 201)


@dataclass(frozen=True)
class FTest(Statistic):
    """The F test of the null model against a polynomial in x.

    With a linear null it is Ramsey's RESET. With several columns of x, it adds the powers of each
    column and no products. Terms that are collinear with earlier ones are dropped. The variance is
    always estimated from the larger model.

    Parameters
    ----------
    degree : int, default 5
        The degree of the polynomial. It must exceed that of the null model.
    calibration : str, default "reference"
        The F distribution, or another calibration of `Statistic`.

    References
    ----------
    Ramsey, J. B. (1969). Tests for specification errors in classical linear least-squares
    regression analysis. Journal of the Royal Statistical Society B 31, 350–371.
    """

    degree: int = 5
    calibration: str = "reference"
    vectorized = True
    scale_invariant = True
    reference_name = "F distribution"

    def __post_init__(self) -> None:
        check_integer("degree", self.degree, minimum=0)

    def prepare(self, design: StatisticDesign) -> Array:
        """Return the added terms as orthonormal rows that are orthogonal to the null model."""
        candidates = [
            term
            for column in np.atleast_2d(design.x.T)
            for term in _build_polynomials(column, design.sqrt_weights, self.degree)
        ]
        terms = _extend_null_basis(design, candidates, len(candidates))
        if not len(terms):
            raise ValueError(
                f"degree must add a term to null_model={design.null_model}, which also requires "
                f"enough distinct values of x; got {self.degree}"
            )
        if len(terms) >= design.residual_df:
            raise ValueError(
                f"degree must leave a residual degree of freedom at n = {design.n}; "
                f"got {self.degree}"
            )
        return terms

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the F ratio of each row of `residuals`."""
        terms = design.prepared
        coefficients = residuals @ terms.T
        errors = residuals - coefficients @ terms
        variances = np.vecdot(errors, errors) / (design.residual_df - len(terms))
        return np.vecdot(coefficients, coefficients) / len(terms) / variances

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return the upper tail of the F distribution."""
        term_count = len(design.prepared)
        return fdtrc(term_count, design.residual_df - term_count, statistics)


@dataclass(frozen=True)
class OrderSelection(Statistic):
    """The order selection test: the largest gain per term over nested cosine series.

    The terms are cos(jπt) for j = 0, 1, …, without those that the null model already spans.
    x must have one column.

    Parameters
    ----------
    max_order : int, default 50
        The largest number of terms. At most n/2 are used.
    criterion : {"mallows", "likelihood_ratio"}, default "mallows"
        The gain of r terms when σ is unknown. "mallows" is (RSS₀ − RSSᵣ)/σ̂², where σ̂² is half the
        mean squared difference of the residuals in the order of x. "likelihood_ratio" is
        n log(RSS₀/RSSᵣ). When σ is known, both are (RSS₀ − RSSᵣ)/σ².
    scale : {"rank", "range"}, default "rank"
        Whether t is (midrank − ½)/n, or x mapped linearly onto [0, 1].
    calibration : str, default "reference"
        The limit distribution, or another calibration of `Statistic`.

    References
    ----------
    Eubank, R. L. and Hart, J. D. (1992). Testing goodness-of-fit in regression via order
    selection criteria. Annals of Statistics 20, 1412–1425.

    Aerts, M., Claeskens, G. and Hart, J. D. (1999). Testing the fit of a parametric function.
    Journal of the American Statistical Association 94, 869–879.
    """

    max_order: int = 50
    criterion: str = "mallows"
    scale: str = "rank"
    calibration: str = "reference"
    vectorized = True
    uses_sigma = True
    reference_name = "limit distribution"

    def __post_init__(self) -> None:
        check_integer("max_order", self.max_order, minimum=1)
        check_choice("criterion", self.criterion, ("mallows", "likelihood_ratio"))
        check_choice("scale", self.scale, ("rank", "range"))

    def prepare(self, design: StatisticDesign) -> tuple[Array, Array]:
        """Return the orthonormal terms as rows, and the indices that sort x."""
        x = design.x
        if x.ndim != 1:
            raise ValueError(f"x must have one column for order selection; got {x.shape[1]}")
        values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
        if self.scale == "rank":
            positions = (counts.cumsum() - counts / 2) / design.n
        else:
            positions = (values - values[0]) / (np.ptp(values) or 1)
        max_count = min(self.max_order, design.n // 2, design.residual_df - 1)
        # No more than n_terms of the cosines can lie in the null model.
        frequency_count = min(len(values), max_count + design.basis.shape[1])
        cosines = _generate_cosines(np.pi * positions[codes], design.sqrt_weights, frequency_count)
        terms = _extend_null_basis(design, cosines, max_count)
        if not len(terms):
            raise ValueError(
                f"x must have enough distinct values to add a term to null_model="
                f"{design.null_model}; got {len(values)} in {design.n} rows"
            )
        return terms, np.argsort(x, kind="stable")

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the largest gain per term for each row of `residuals`."""
        terms, order = design.prepared
        reductions = np.cumsum((residuals @ terms.T) ** 2, axis=1)
        if design.sigma is not None:
            gains = reductions / design.sigma**2
        elif self.criterion == "mallows":
            variances = np.mean(np.diff(residuals[:, order]) ** 2, axis=1) / 2
            gains = reductions / variances[:, None]
        else:
            fractions = reductions / np.vecdot(residuals, residuals)[:, None]
            gains = -design.n * np.log1p(-np.minimum(fractions, np.nextafter(1, 0)))
        return np.max(gains / np.arange(1, len(terms) + 1), axis=1)

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return 1 − exp(−Σᵣ P(χ²ᵣ > rT)/r)."""
        tails = chdtrc(_LIMIT_ORDERS, statistics[:, None] * _LIMIT_ORDERS)
        return -np.expm1(-tails @ (1 / _LIMIT_ORDERS))


def _orthonormalise(vector: Array, rows: Array) -> Array | None:
    """Return the unit residual of `vector` on the orthonormal `rows`, or None if they span it."""
    residual = vector - (rows @ vector) @ rows
    squared_norm = vector @ vector
    remainder = residual @ residual
    # A second pass is needed only after cancellation (Daniel, Gragg, Kaufman and Stewart, 1976).
    if remainder < squared_norm / 2:
        residual -= (rows @ residual) @ rows
        remainder = residual @ residual
    return residual / np.sqrt(remainder) if remainder > _RANK_TOLERANCE**2 * squared_norm else None


def _generate_cosines(angles: Array, sqrt_weights: Array, count: int) -> Iterator[Array]:
    """Yield `sqrt_weights` · cos(j · `angles`) for j < `count`, by the Chebyshev recurrence."""
    factors = 2 * np.cos(angles)
    current, following = sqrt_weights, sqrt_weights * factors / 2
    for _ in range(count):
        yield current
        current, following = following, factors * following - current


def _build_polynomials(x: Array, sqrt_weights: Array, degree: int) -> Array:
    """Return orthonormal polynomials up to `degree` as rows, by the Arnoldi iteration.

    Monomials would be numerically collinear for a heavy-tailed x.
    """
    x = x - np.median(x)
    x /= np.abs(x).max() or 1
    rows = np.empty((min(degree + 1, len(x)), len(x)))
    candidate = sqrt_weights
    for count in range(len(rows)):
        row = _orthonormalise(candidate, rows[:count])
        if row is None:
            return rows[:count]
        rows[count] = row
        candidate = x * row
    return rows


def _extend_null_basis(
    design: StatisticDesign, candidates: Iterable[Array], max_count: int
) -> Array:
    """Orthonormalise `candidates` in order after the null model, and return up to `max_count`.

    An unpivoted QR decomposition cannot skip a collinear term, and pivoting would reorder them.
    """
    start = count = design.basis.shape[1]
    rows = np.empty((start + max_count, design.n))
    rows[:start] = design.basis.T
    for candidate in candidates:
        if count == len(rows):
            break
        row = _orthonormalise(candidate, rows[:count])
        if row is not None:
            rows[count] = row
            count += 1
    return rows[start:count]
