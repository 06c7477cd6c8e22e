"""The parametric bootstrap of the score test, for independent binomial or Poisson rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
lazy from scipy import sparse

from kernstop.inference.arrays import Array
from kernstop.inference.calibration.resampling import Resamples, Resampling, weight_variances
from kernstop.inference.linalg.least_squares import compute_covariance_root, project_off
from kernstop.inference.null.events import EventModel

# Outcomes are simulated for the most influential rows, until this many events are expected.
# Heuristic: the sum over the other rows is then nearly Gaussian.
_SIMULATED_EVENTS = 50
# Heuristic: a row with more expected events has a skewness below 1/3.
_MIN_GAUSSIAN_EVENTS = 10


class FamilyBootstrap(Resampling):
    """Draws y from `SpectralModel.events`. That fixes the variance, so none is estimated."""

    name = "draws from the fitted distribution"
    noise_description = "independent, with the family's variance"
    knows_variance = True

    def compute_variance_floors(self, residuals: Array) -> list[Array]:
        return []

    def compute_variances(self, residuals: Array) -> Array:
        # As in HC2: fitted variances are too small by the leverage, which is ½ for matched pairs.
        return np.tile(self._hc2_variances, (len(residuals), 1))

    def compute_covariance(self, residuals: Array) -> Array:
        if (events := self.model.events) is not None:
            # A large count is nearly Gaussian, so the tail bound needs no sandwich for it.
            is_large = events.expected_counts > _MIN_GAUSSIAN_EVENTS
            residuals = np.where(is_large, np.sqrt(events.variances), residuals)
        return super().compute_covariance(residuals)

    def generate_resamples(
        self, residuals: Array, resamples: slice, weights: Array | None
    ) -> Iterator[Resamples]:
        needs_rows = weights is None
        variances = self._covariance.diagonal().astype(self.dtype)
        variances = weight_variances(variances[None, None], weights)
        for block in self._split_resamples(
            resamples, self.model.n if needs_rows else self.basis.rank
        ):
            draws = (self._simulate(self.get_events(e), block, needs_rows) for e in residuals)
            z, rows = zip(*draws, strict=True)
            resampled_residuals = np.array(rows) if needs_rows else None
            yield Resamples(np.array(z, self.dtype), variances, resampled_residuals)

    def get_events(self, residuals: Array) -> EventModel:
        assert self.model.events is not None
        return self.model.events

    @property
    def _row_variances(self) -> Array | float:
        assert self.model.events is not None
        return self.model.events.variances

    @cached_property
    def _covariance(self) -> Array:
        """The covariance of z."""
        return self.basis.compute_gram(np.full(self.model.n, self._row_variances))

    @cached_property
    def _hc2_variances(self) -> Array:
        return self.basis.compute_gram(self._row_variances * self.model.inflation).diagonal()

    def _simulate(
        self, events: EventModel, block: slice, needs_rows: bool
    ) -> tuple[Array, Array | None]:
        """Return one response's z, (n_resamples, rank), and residuals if `needs_rows`."""
        rng = self.streams(f"outcomes {block.start}")
        rows = np.arange(self.model.n) if needs_rows else self._select_influential_rows(events)
        simulated = events.take(rows)
        draws = self._draw_events(rng, simulated, block.stop - block.start)
        means = simulated.expected_counts * simulated.jumps
        vectors = self.basis.take(rows)
        z = draws @ vectors.astype(self.dtype) - means @ vectors
        if len(rows) < self.model.n:
            remaining_covariance = self._covariance - vectors.T * simulated.variances @ vectors
            z += self._draw_normals(block) @ compute_covariance_root(remaining_covariance).T
        if not needs_rows:
            return z, None
        return z, project_off(self.model.null_basis, draws.toarray() - means)

    def _draw_events(
        self, rng: np.random.Generator, events: EventModel, resample_count: int
    ) -> sparse.csr_array:
        """Return each row's jump times its event count, of shape (resample_count, n_rows).

        A trial has an event in each resample that its Poisson process hits, so the cost is
        proportional to the number of events. Large counts are drawn directly instead.
        """
        probabilities, trials, jumps = events
        row_count = len(trials)
        if events.expected_counts.max(initial=0) > _SIMULATED_EVENTS:
            counts = rng.binomial(
                trials.astype(np.int64), probabilities, (resample_count, row_count)
            )
            return sparse.csr_array(counts * jumps)
        rates = -resample_count * trials * np.log1p(-probabilities)
        hit_rows = np.repeat(np.arange(row_count), rng.poisson(rates))
        keys = rng.integers(resample_count, size=len(hit_rows)) * row_count + hit_rows
        max_trials = int(trials.max(initial=1))
        if max_trials > 1:
            keys = keys * max_trials + rng.integers(trials[hit_rows].astype(np.int64))
        keys.sort()
        distinct_keys = keys[np.diff(keys, prepend=-1) > 0]
        resample_indices, rows = np.divmod(distinct_keys // max_trials, row_count)
        starts = np.searchsorted(resample_indices, np.arange(resample_count + 1))
        values = jumps[rows].astype(self.dtype)
        return sparse.csr_array((values, rows, starts), (resample_count, row_count))

    @cached_property
    def _kernel_leverages(self) -> Array:
        return self.basis.compute_squared_row_norms()

    def _select_influential_rows(self, events: EventModel) -> Array:
        """Return the rows whose events change z most, up to `_SIMULATED_EVENTS` expected events."""
        counts = events.expected_counts
        if counts.sum() <= _SIMULATED_EVENTS:
            return np.arange(len(counts))
        influence = self._kernel_leverages * self._row_variances / counts
        # This many rows suffice, unless the expected counts are very unequal.
        max_rows = min(len(counts), max(1, int(20 * _SIMULATED_EVENTS / counts.mean())))
        rows = np.argpartition(-influence, max_rows - 1)[:max_rows]
        rows = rows[np.argsort(-influence[rows], kind="stable")]
        rows = rows[counts[rows] <= _SIMULATED_EVENTS]
        return rows[: np.searchsorted(counts[rows].cumsum(), _SIMULATED_EVENTS) + 1]


class BernoulliBootstrap(FamilyBootstrap):
    """Recovers the probabilities from the residuals, so binary responses can share a model."""

    name = "draws from the fitted probabilities"
    noise_description = "independent, two-valued"
    _row_variances = 1.0

    @property
    def _covariance(self) -> Array:
        return self.model.spectrum.gram

    def get_events(self, residuals: Array) -> EventModel:
        # A squared Pearson residual is the odds against the observed outcome.
        odds = residuals**2
        probabilities = np.minimum(odds, 1) / (1 + odds)
        signs = np.where((odds > 1) == (residuals > 0), 1, -1)
        jumps = signs / np.sqrt(probabilities * (1 - probabilities))
        return EventModel(probabilities, np.ones(len(odds)), jumps)
