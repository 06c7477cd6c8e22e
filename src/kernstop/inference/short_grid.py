"""Repeats the pipeline as a series, if the noise on a short fractional grid is autocorrelated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.batch import Batch
from kernstop.inference.noise.timeseries.ar1_fit import AR1Estimator
from kernstop.inference.noise.timeseries.correlation_evidence import detect_correlated_noise
from kernstop.inference.null.model import NullFit

if TYPE_CHECKING:
    from kernstop.inference.pipeline import Pipeline

# Tuned on AR(1) noise and four effects at n = 20. It is higher than on a long grid, because the
# test of a short series has little power.
MIN_LOG_BAYES_FACTOR = 1.5


@dataclass(eq=False)
class ShortGrid:
    """An untied grid whose rows are independent unless a response shows otherwise."""

    values: Array  # of x, on the rows of the null model
    build_series_pipeline: Callable[[], Pipeline]

    @cached_property
    def _series_pipeline(self) -> Pipeline:
        return self.build_series_pipeline()

    def build_batches(self, null_fit: NullFit, y: Array) -> Iterator[Batch]:
        """Yield the series batches of the responses with autocorrelated noise.

        `y` holds all responses, on the input rows.
        """
        indices = null_fit.response_indices[self._detect_correlated_noise(null_fit)]
        if len(indices):
            yield from self._series_pipeline.build_selected_batches(y, indices)

    def _detect_correlated_noise(self, null_fit: NullFit) -> Array:
        order = np.argsort(self.values)
        null, series = null_fit.design.basis[:, order], null_fit.residuals[:, order]
        is_detected = detect_correlated_noise(null, series, MIN_LOG_BAYES_FACTOR)
        if is_detected.any():
            # Beside a strong signal, the evidence may only reflect its lack of fit.
            estimates = AR1Estimator(null).estimate_correlations(series[is_detected])
            is_detected[is_detected] = [not estimate.has_strong_signal for estimate in estimates]
        return is_detected
