"""The noise of a series whose x is another series, and may share its scale or its cycles.

Sign flips need independent whitened rows. A stationary process of low order leaves them correlated
if the noise is multiplied by a function of x, or has a cycle. Either is fitted here if REML or the
likelihood shows it, with functions of x in the mean.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from numpy.polynomial.legendre import legvander

from kernstop.inference.arrays import Array, group_indices, split_into_blocks
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.long_series import build_whitened_series
from kernstop.inference.noise.timeseries.scale_function import (
    compute_gls_residuals,
    compute_scoring_step,
    fit_scale_function,
)
from kernstop.inference.noise.timeseries.series import Series
from kernstop.inference.noise.timeseries.shared_spectrum import SharedSpectrum, filter_cosines
from kernstop.inference.noise.timeseries.timeline import Timeline

# The mean is a polynomial of this degree in each column of x, which fits any function of a weekday.
MAX_MEAN_DEGREE = 6
# The degree is lowered to leave this many residual degrees of freedom for each term. Heuristic.
MIN_DOF_PER_TERM = 10
# The degrees of the polynomials for log s, of which the penalised likelihood selects one.
SCALE_DEGREES = (1, 3)
# The penalty on the log likelihood for each coefficient of log s. Tuned on two AR(1) series.
SCALE_PENALTY = 2.0
# s is not fitted if one value holds more of y, since a run of that value has no scale. Heuristic.
MAX_TIED_FRACTION = 0.1
# The relative amplitudes of the linear and quadratic terms of x in its periodogram. Heuristic.
PERIODOGRAM_AMPLITUDES = (1.0, 0.5)
# The null model spans a term if it leaves less than this fraction of its norm.
SPAN_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class AdjustedSeries(Series):
    """A series that is multiplied by `weights`, whitened by `base`, and filtered by `gains`."""

    base: Series
    weights: Array | None = field(default=None, compare=False)  # 1/s(x), of shape (n_times,)
    gains: Array | None = field(default=None, compare=False)  # of the cosines, (n_times,)
    # Arrays cannot be compared or hashed, so each instance equals only itself.
    identity: object = field(default_factory=object)

    is_white = False

    @cached_property
    def _whitener(self) -> Callable[[Array], Array]:
        def whiten(series: Array) -> Array:
            whitened = self.base.whiten_means(
                series if self.weights is None else series * self.weights
            )
            return whitened if self.gains is None else filter_cosines(whitened, self.gains)

        return whiten

    @property
    def description(self) -> str:
        text = self.base.description
        if self.weights is not None:
            text += "; its scale depends on x"
        if self.gains is not None:
            text += "; it has more variance at the frequencies of x"
        return text

    @property
    def is_persistent(self) -> bool:
        return self.gains is not None or self.base.is_persistent


@dataclass(frozen=True, eq=False)
class TwoSeries(Noise):
    """The unfitted model. `fit` returns a `Series`, which is adjusted if the data require it."""

    series: Series
    null: Array  # the null model's orthonormal basis, (n_terms, n)
    polynomials: Array  # of x, (degree, n_columns, n_times), from degree 1
    fits_scale: bool

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def fit(self, residuals: Array) -> list[Noise]:
        models = self.series.fit(residuals)
        for base, rows in group_indices(cast("list[Series]", models)):
            adjusted = self._fit_spectrum(base, None, residuals[rows])
            for model, subset in group_indices(adjusted):
                indices = rows[subset]
                needs_scale = self._screen_scales(model, residuals[indices])
                for index, is_screened in zip(indices, needs_scale, strict=True):
                    models[index] = model
                    if is_screened and (scaled := self._fit_scale(base, residuals[index])):
                        (models[index],) = self._fit_spectrum(*scaled, residuals[index, None])
        return models

    @property
    def _timeline(self) -> Timeline:
        return self.series.candidates.timeline

    @cached_property
    def _scale_bases(self) -> list[Array]:
        """The bases of log s, in the order of `SCALE_DEGREES`."""
        count = self._timeline.count
        centred = self.polynomials - self.polynomials.mean(axis=-1, keepdims=True)
        return [
            np.sqrt(count) * orthonormalise(centred[:d].reshape(-1, count)) for d in SCALE_DEGREES
        ]

    @cached_property
    def _mean_terms(self) -> Array:
        return np.vstack([self.series.candidates.null, *self.polynomials])

    def _screen_scales(self, base: Series, residuals: Array) -> Array:
        """Return whether the score statistic of each response makes s worth fitting."""
        statistics = np.zeros(len(residuals))
        if self.fits_scale:
            basis = self._scale_bases[-1]
            series = self._timeline.average_by_time(residuals)
            series = compute_gls_residuals(base.whiten_means, self._mean_terms, series)
            for block in split_into_blocks(len(series), basis.size):
                statistics[block] = compute_scoring_step(base.whiten_means, series[block], basis)[1]
        return statistics > 2 * SCALE_PENALTY + len(self._scale_bases[-1])

    def _fit_scale(self, base: Series, residuals: Array) -> tuple[Series, Array] | None:
        """Return the process of one response's standardised noise, and the weights 1/s.

        Return None unless that fits better than a constant scale, and than a scale that multiplies
        the innovations, for which sign flips are already valid.
        """
        if np.unique_counts(residuals).counts.max() > MAX_TIED_FRACTION * len(residuals):
            return None
        series = self._timeline.average_by_time(residuals)
        terms, bases = self._mean_terms, self._scale_bases
        whiten = base.candidates.build_whitener(base.candidate_index)
        constant = fit_scale_function(whiten, terms, series, terms[:0])
        rivals = [fit_scale_function(np.copy, terms[:0], constant.innovations, b) for b in bases]
        rival_determinant = whiten.log_determinant

        # The process that was selected for a constant scale is too rough, so select it again.
        pilot = fit_scale_function(whiten, terms, series, bases[-1])
        model, _ = self._standardise(residuals, pilot.log_scales)
        whiten = model.candidates.build_whitener(model.candidate_index)
        fits = [fit_scale_function(whiten, terms, series, basis) for basis in bases]
        # Heavy tails inflate a Gaussian likelihood ratio of scales by (kurtosis − 1)/2.
        squares = fits[-1].innovations ** 2
        penalty = SCALE_PENALTY * max(1, squares.var() / squares.mean() ** 2 / 2)
        penalties = penalty * np.array([len(basis) for basis in bases])
        scores = [fit.loglikelihood for fit in fits] - penalties + whiten.log_determinant
        rival_scores = [fit.loglikelihood for fit in rivals] - penalties
        if scores.max() <= max(constant.loglikelihood, rival_scores.max()) + rival_determinant:
            return None
        model, weights = self._standardise(residuals, fits[scores.argmax()].log_scales)
        return None if model.is_white else (model, weights)

    def _standardise(self, residuals: Array, log_scales: Array) -> tuple[Series, Array]:
        """Return the process that REML selects for `residuals` / s, and the weights 1/s."""
        weights = self.units.expand_to_rows(np.exp(-log_scales))
        null = orthonormalise(self.null * weights)
        series = build_whitened_series(self._timeline, null, capped=False)
        (model,) = series.fit(project_off(null, residuals[None] * weights))
        return cast("Series", model), np.exp(-log_scales)

    def _fit_spectrum(self, base: Series, weights: Array | None, residuals: Array) -> list[Series]:
        """Return each response's model, with the excess variance that REML selects."""
        timeline = self._timeline
        time_weights = 1.0 if weights is None else weights
        null = orthonormalise(base.whiten_means(self.series.candidates.null * time_weights))

        def adjust(gains: Array | None) -> Series:
            if gains is None and weights is None:
                return base
            fields = (self.units, base.candidates, base.candidate_index)
            return AdjustedSeries(*fields, base=base, weights=weights, gains=gains)

        whitened = base.whiten_means(self.polynomials * time_weights)
        terms = project_off(null, whitened)
        # A term that the null model spans leaves rounding error, which must not be scaled up.
        norms = np.linalg.norm(terms, axis=-1, keepdims=True)
        is_kept = norms > SPAN_TOLERANCE * np.linalg.norm(whitened, axis=-1, keepdims=True)
        terms = terms / np.where(is_kept, norms, np.inf)
        leading = np.vstack([a * t for a, t in zip(PERIODOGRAM_AMPLITUDES, terms, strict=False)])
        if not leading.any():
            return [adjust(None)] * len(residuals)
        spectrum = SharedSpectrum.build(leading)
        basis = orthonormalise(terms.reshape(-1, terms.shape[-1]))
        series = base.whiten_means(timeline.average_by_time(residuals) * time_weights)
        series = project_off(null, series)
        return [
            adjust(spectrum.compute_gains(index, row) if index else None)
            for index, row in zip(spectrum.select_candidates(basis, series), series, strict=True)
        ]


def build_two_series(timeline: Timeline, null: Array, x: Array, *, fits_scale: bool) -> Noise:
    """Return the unfitted model for an `x`, of shape (n_columns, n), that does not follow time.

    `null` is the null model's orthonormal basis. `fits_scale` is False if a GLM family gives the
    variance. Too few times get the plain `Series`.
    """
    series = build_whitened_series(timeline, null, capped=False)
    columns = [column for column in timeline.average_by_time(np.asarray(x)) if np.ptp(column)]
    max_term_count = series.candidates.dof // MIN_DOF_PER_TERM
    if not 0 < len(columns) <= max_term_count:
        return series
    degree = min(MAX_MEAN_DEGREE, max_term_count // len(columns))
    polynomials = legvander(np.array([symmetrise(column) for column in columns]), degree)
    return TwoSeries(timeline.units, series, null, np.moveaxis(polynomials, -1, 0)[1:], fits_scale)


def symmetrise(values: Array) -> Array:
    """Map `values` to [−1, 1] by the shifted logarithm that takes their median to 0.

    That is the quantile estimator of a three-parameter lognormal distribution. It is linear for
    symmetric values, and does not depend on their origin or unit.
    """
    low, median, high = np.quantile(values, [0, 0.5, 1])
    fractions = (values - low) / (high - low)
    curvature = ((high - median) / (median - low)) ** 2 - 1 if low < median < high else 0.0
    if abs(curvature) > 1e-6:
        curvature = max(curvature, 1e-12 - 1)
        fractions = np.log1p(curvature * fractions) / np.log1p(curvature)
    return 2 * fractions - 1
