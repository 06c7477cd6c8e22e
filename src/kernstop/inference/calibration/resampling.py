"""The base class of the bootstrap and permutation calibrations.

A filter g maps a resample to the studentised ratio Σ g² z² / Σ g² v, where v_j estimates the
variance of z_j from that resample's residuals. A subclass generates z and v. `StoppedTest` and
`MixtureTest` convert them to p-values, so every subclass works with every method.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.inference.calibration.base import Observation, PValues
from kernstop.inference.calibration.mixture import MIN_DENOMINATOR, MixtureTest
from kernstop.inference.calibration.sequential import MonteCarlo
from kernstop.inference.calibration.stopped import StoppedTest
from kernstop.inference.calibration.variance_bounds import (
    LOCAL_FIT_RANK,
    MAX_SKEW_ROWS,
    SKEWNESS_INFLATION,
    VARIANCE_FLOOR,
    compute_semivariance_residuals,
    estimate_skewness,
)
from kernstop.inference.implicit_resamples import Responses
from kernstop.inference.linalg.factors import Basis
from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.null.events import EventModel


class Resamples(NamedTuple):
    """A block of resamples of each response."""

    z: Array  # (n_responses, n_resamples, rank); the caller may overwrite it
    variances: Array  # of z, after `weight_variances`; the first two axes may have length 1
    residuals: Responses | None = None  # (n_responses, n_resamples, n), for stopping rules


def weight_variances(variances: Array, weights: Array | None) -> Array:
    """Reduce (..., rank) to (..., n_steps) with `weights`, unless they are None."""
    return variances if weights is None else variances @ weights.T


class Resampling(MonteCarlo):
    """A subclass sets `name` and implements `generate_resamples`."""

    # Whether the tail bound allows for heavy tails and unequal variances. Only then may a very
    # small bound replace resampling.
    has_robust_bound = True

    @abstractmethod
    def generate_resamples(
        self, residuals: Array, resamples: slice, weights: Array | None
    ) -> Iterator[Resamples]:
        """Yield the null resamples numbered by `resamples`, in one or more blocks.

        Parameters
        ----------
        residuals : ndarray of shape (n_responses, n)
            The observed null residuals.
        resamples : slice
            Successive calls pass successive slices, which need different random numbers.
        weights : ndarray of shape (n_steps, rank), or None
            The squared filters of a path, for `weight_variances`. None for a single stop, whose
            rule then needs `Resamples.residuals`.
        """

    def compute_pvalues(self, observation: Observation) -> PValues:
        if observation.path is None:
            return StoppedTest(self, observation).compute_pvalues()
        return MixtureTest(self, observation, observation.path).compute_pvalues()

    def compute_null_ratios(self, residuals: Array, weights: Array, resamples: slice) -> Array:
        """Return resampled studentised ratios, of shape (n_responses, n_steps, n_resamples)."""
        weights = weights.astype(self.dtype)
        ratios = [
            weights @ np.square(block.z, out=block.z).mT / (block.variances.mT + MIN_DENOMINATOR)
            for block in self.generate_resamples(residuals, resamples, weights)
        ]
        return np.concatenate(ratios, axis=2) / self.variance_errors[resamples]

    def compute_covariance(self, residuals: Array) -> Array:
        """Return the HC3 or cluster sandwich covariance of z: (n_responses, rank, rank)."""
        return self.model.units.compute_sandwich(self.basis, residuals * self.model.inflation)

    def compute_variances(self, residuals: Array) -> Array:
        return self.compute_covariance(residuals).diagonal(axis1=1, axis2=2)

    def compute_variance_floors(self, residuals: Array) -> list[Array]:
        """Return lower bounds on the sandwich variances, each of shape (n_responses, rank)."""
        model = self.model
        pooled_variance = model.compute_pooled_variance(residuals)
        floors = [VARIANCE_FLOOR * pooled_variance[:, None] * self._homoscedastic_variances]
        # Cluster sums are hardly skewed, and Pearson residuals already have equal variances.
        if model.units.count == model.n <= MAX_SKEW_ROWS and np.isinf(model.information):
            floors += self._compute_skewness_floors(residuals)
        return floors

    def _compute_skewness_floors(self, residuals: Array) -> list[Array]:
        skewness, scales = estimate_skewness(residuals, self._local_basis)
        if not skewness.any():
            return []
        # For noise e of skewness γ and scale σ, e² − γσe has mean σ² and is uncorrelated with e, so
        # a chance shift in the mean does not lower it. It equals (e − a)² − a², with a = γσ/2.
        shifts = SKEWNESS_INFLATION * skewness * scales / 2
        floors = [self.compute_variances(residuals - shifts) - self.compute_variances(shifts)]
        one_sided = compute_semivariance_residuals(residuals, skewness, self._local_basis)
        return floors if one_sided is None else [*floors, self.compute_variances(one_sided)]

    def get_events(self, residuals: Array) -> EventModel | None:
        """Return the null distribution of one response's `residuals`, if it is fully specified."""
        return None

    def find_identity_resamples(self, resamples: slice) -> Array:
        """Return a mask of the resamples that represent the observed data, and count as ties."""
        return np.zeros(resamples.stop - resamples.start, bool)

    @property
    def basis(self) -> Basis:
        """U, the kernel's eigenvectors."""
        return self.model.spectrum.eigenvectors

    @property
    def tie_tolerance(self) -> float:
        """The relative difference below which two statistics are tied."""
        return 1e-9 if self.dtype is np.float64 else 1e-4

    @cached_property
    def variance_errors(self) -> Array:
        """A χ²/dof factor per resample, for the error of estimated noise parameters."""
        dof = self.model.noise.variance_dof
        if np.isinf(dof):
            return np.ones(self.max_resamples, self.dtype)
        return (self.streams("serial").chisquare(dof, self.max_resamples) / dof).astype(self.dtype)

    @cached_property
    def _homoscedastic_variances(self) -> Array:
        """The mean of `compute_variances` under white noise of unit variance."""
        return self.basis.compute_gram(self.model.inflation).diagonal()

    @cached_property
    def _local_basis(self) -> Array:
        """Orthonormal rows that span the constant and the leading eigenvectors."""
        rank = min(LOCAL_FIT_RANK, self.model.spectrum.parts[0].stop)
        leading = self.basis.truncate(rank).take()
        constant = np.full(self.model.n, self.model.n**-0.5)
        return orthonormalise(np.vstack([constant, leading.T]))

    @cached_property
    def _dense_basis(self) -> Array:
        return self.basis.take().astype(self.dtype, copy=False)

    @cached_property
    def _cache(self) -> dict[str | int, Any]:
        return {}

    def _get_cached[T](self, compute: Callable[..., T], residuals: Array, *arguments: Any) -> T:
        """Return ``compute(residuals, *arguments)``, reused while `residuals` is one object."""
        cached_residuals, value = self._cache.get(compute.__name__, (None, None))
        if cached_residuals is not residuals:
            value = compute(residuals, *arguments)
            self._cache[compute.__name__] = residuals, value
        return value

    def _draw_normals(self, block: slice) -> Array:
        """Return standard normals of shape (n_resamples, rank), shared by all responses."""
        if block.start not in self._cache:
            shape = (block.stop - block.start, self.basis.rank)
            rng = self.streams(f"normals {block.start}")
            self._cache[block.start] = rng.standard_normal(shape, np.float32)
        return self._cache[block.start]

    def _split_resamples(self, resamples: slice, resample_size: int) -> Iterator[slice]:
        """Split `resamples`, of `resample_size` elements each, into cache-sized blocks."""
        # Large resamples still get up to 64 per block, which amortises reading U.
        budget = max(2**17, min(2**24, 64 * resample_size))
        for block in split_into_blocks(resamples.stop - resamples.start, resample_size, budget):
            yield slice(resamples.start + block.start, resamples.start + block.stop)
