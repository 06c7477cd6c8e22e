"""Resampled residuals under the null, and Monte Carlo p-values, for a `Statistic`."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.study.statistics.design import StatisticDesign

# Maps one response's residuals (n,) to a block of resampled residuals (size, n).
type Resampler = Callable[[Array], Array]

_SQRT_5 = math.sqrt(5)
# Two-point distributions with mean 0 and variance 1: low value, high value, P(low value).
MULTIPLIERS = {
    "rademacher": (-1.0, 1.0, 0.5),
    "mammen": ((1 - _SQRT_5) / 2, (1 + _SQRT_5) / 2, (_SQRT_5 + 1) / (2 * _SQRT_5)),
}
# Statistics that differ by less than this fraction are ties that rounding has separated.
_TIE_TOLERANCE = 1e-12


def iterate_block_sizes(n_resamples: int, n: int) -> Iterator[int]:
    """Split `n_resamples` into blocks of bounded memory."""
    return (block.stop - block.start for block in split_into_blocks(n_resamples, n))


def draw_wild_resampler(
    design: StatisticDesign, size: int, rng: np.random.Generator, multipliers: str, rescale: bool
) -> Resampler:
    """Draw one multiplier per row or cluster. If `rescale`, divide by √(1 − leverage)."""
    low, high, probability = MULTIPLIERS[multipliers]
    groups = design.groups
    unit_count = design.n if groups is None else groups.max() + 1
    factors = np.where(rng.random((size, unit_count)) < probability, low, high)
    if groups is not None:
        factors = factors[:, groups]
    if rescale:
        factors /= np.sqrt(1 - np.vecdot(design.basis, design.basis))
    return lambda residuals: design.project_off(factors * residuals)


def draw_permutation_resampler(
    design: StatisticDesign, size: int, rng: np.random.Generator
) -> Resampler:
    """Draw permutations of the residuals, as in Freedman and Lane (1983), with the same norm.

    Refitting shrinks permuted residuals, so a statistic that is not studentised would otherwise
    reject too often. The norm is unchanged where the test is exact.
    """
    indices = rng.permuted(np.tile(np.arange(design.n), (size, 1)), axis=1)

    def resample(residuals: Array) -> Array:
        draws = design.project_off(residuals[indices])
        norm = np.linalg.vector_norm(residuals)
        draw_norms = np.linalg.vector_norm(draws, axis=1, keepdims=True)
        # A permutation that lies in the null model leaves only rounding error.
        is_nonzero = draw_norms > _TIE_TOLERANCE * norm
        return draws * np.divide(norm, draw_norms, out=np.ones_like(draw_norms), where=is_nonzero)

    return resample


def draw_bootstrap_resampler(
    design: StatisticDesign, size: int, rng: np.random.Generator, rescale: bool
) -> Resampler:
    """Draw centred residuals with replacement. If `rescale`, divide by √(1 − leverage) first."""
    indices = rng.integers(design.n, size=(size, design.n))
    divisors = np.sqrt(1 - np.vecdot(design.basis, design.basis)) if rescale else 1.0

    def resample(residuals: Array) -> Array:
        errors = residuals / divisors
        return design.project_off((errors - errors.mean())[indices])

    return resample


def draw_gaussian_resampler(
    design: StatisticDesign, size: int, rng: np.random.Generator, sigma: float | None
) -> Resampler:
    """Draw Gaussian residuals. If `sigma` is None, condition on the observed residuals' norm.

    The norm is sufficient for σ under the null, so the test is exact for any statistic.
    """
    draws = design.project_off(rng.standard_normal((size, design.n)))
    if sigma is not None:
        return lambda residuals: sigma * draws
    draws /= np.linalg.vector_norm(draws, axis=1, keepdims=True)
    return lambda residuals: np.linalg.vector_norm(residuals) * draws


def count_exceedances(resampled: Array, observed: float) -> int:
    """Return the number of `resampled` statistics that reach `observed`, counting ties."""
    threshold = observed * (1 - math.copysign(_TIE_TOLERANCE, observed))
    return int(np.count_nonzero(resampled >= threshold))
