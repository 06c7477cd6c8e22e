"""The power envelope: the most powerful test against the true signal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr

from kernstop.inference.arrays import Array
from kernstop.study.statistics import Statistic, StatisticDesign

# A signal lies in the null model if projection leaves less than this fraction of its norm.
_NULL_SIGNAL_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Envelope(Statistic):
    """The one-sided test of the coefficient of the true signal, added to the null model.

    For independent Gaussian errors of equal variance, this is the Neyman–Pearson z test if σ is
    known, and otherwise the most powerful invariant test, a t test. At c = 0 it tests against
    c > 0. x may have any number of columns.

    Parameters
    ----------
    calibration : str, default "reference"
        The normal or t distribution, or another calibration of `Statistic`.
    """

    calibration: str = "reference"
    vectorized = True
    uses_sigma = True
    uses_signal = True
    reference_name = "normal or t distribution"

    def prepare(self, design: StatisticDesign) -> Array:
        """Return the unit vector along the signal's residual from the null model."""
        if design.sigma is None and design.residual_df < 2:
            raise ValueError(
                "n must exceed the null model's terms by 2 to estimate sigma; "
                f"got {design.n} rows and {design.basis.shape[1]} terms"
            )
        direction = design.project_off(design.signal)
        if np.linalg.norm(direction) <= _NULL_SIGNAL_TOLERANCE * np.linalg.norm(design.signal):
            # The null is true at every c. Any fixed direction attains the envelope, the level.
            direction = design.project_off(np.random.default_rng(0).standard_normal(design.n))
        return direction / np.linalg.norm(direction)

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the z or t statistic of each row of `residuals`."""
        direction = -design.prepared if design.strength < 0 else design.prepared
        coefficients = residuals @ direction
        if design.sigma is not None:
            return coefficients / design.sigma
        errors = residuals - coefficients[:, None] * direction
        return coefficients / np.sqrt(np.vecdot(errors, errors) / (design.residual_df - 1))

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return the upper tail of the normal distribution, or of the t if σ is unknown."""
        if design.sigma is not None:
            return ndtr(-statistics)
        return stdtr(design.residual_df - 1, -statistics)
