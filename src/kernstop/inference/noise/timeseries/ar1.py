"""The noise model for an evenly spaced x that may or may not be a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.linalg.factors import Features
from kernstop.inference.noise.base import Noise
from kernstop.inference.noise.timeseries.ar1_fit import INDEPENDENT, AR1Estimate, AR1Estimator
from kernstop.inference.noise.timeseries.correlation_evidence import detect_correlated_noise
from kernstop.inference.noise.timeseries.timeline import Timeline, whiten_ar1

# Tuned on long memory at n = 100, and on the power for the seven signals at n = 200.
MIN_LOG_BAYES_FACTOR = 0.5


@dataclass(frozen=True)
class TentativeSeries(Noise):
    """Weak AR(1) noise. `fit` switches to the full series model if the data show correlation.

    Either ρ is significantly positive, or `detect_correlated_noise` holds. The latter detects long
    memory, most of which the smooth terms of the AR(1) regression remove.
    """

    timeline: Timeline
    estimator: AR1Estimator
    get_full_model: Callable[[], Noise]
    is_single_series: bool  # False if the levels of `by` are concatenated
    estimate: AR1Estimate = INDEPENDENT

    @classmethod
    def build(
        cls,
        timeline: Timeline,
        null: Array,
        build_full_model: Callable[[], Noise],
        *,
        is_single_series: bool,
    ) -> TentativeSeries:
        """Build the model for the orthonormal `null`. `build_full_model` is called at most once."""
        estimator = AR1Estimator(timeline.aggregate_null_basis(null))
        return cls(timeline.units, timeline, estimator, cache(build_full_model), is_single_series)

    def fit(self, residuals: Array) -> list[Noise]:
        series = self.timeline.average_by_time(residuals)
        estimates = self.estimator.estimate_correlations(series)
        is_correlated = np.array([estimate.is_significant for estimate in estimates])
        if self.is_single_series:
            # Beside a strong signal, the evidence may only reflect its lack of fit.
            is_undecided = ~is_correlated & [not e.has_strong_signal for e in estimates]
            is_correlated[is_undecided] = detect_correlated_noise(
                self.estimator.null, series[is_undecided], MIN_LOG_BAYES_FACTOR
            )
        return [
            self.get_full_model().fit(row[None])[0]
            if needs_full_model
            else replace(self, estimate=estimate)
            for row, estimate, needs_full_model in zip(
                residuals, estimates, is_correlated, strict=True
            )
        ]

    @property
    def is_white(self) -> bool:
        return self.estimate.rho == 0

    def whiten(self, values: Array) -> Array:
        if self.is_white:
            return values
        return self.timeline.filter_means(values, partial(whiten_ar1, rho=self.estimate.rho))

    def whiten_features(self, features: Features) -> Features:
        """Whiten `features` and keep any binning, which an AR(1) filter allows."""
        if self.is_white:
            return features
        return self.timeline.whiten_ar1_features(features, self.estimate.rho)

    @property
    def whitened_sd(self) -> float:
        return float(np.sqrt(1 - self.estimate.rho**2))

    @property
    def variance_dof(self) -> float:
        return self.estimate.variance_dof

    @property
    def max_df(self) -> float:
        return self.estimate.max_df

    @property
    def description(self) -> str:
        text = f"serial, AR(1) along x with rho = {self.estimate.rho:.2f}, variance may be unequal"
        return text + self.timeline.description
