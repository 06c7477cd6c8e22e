"""The residuals of a GLM series on the scale of its link, where effects are additive.

A large effect biases the null model's coefficients. On the link scale that error lies in the span
of the null design. In Pearson residuals it is multiplied by the effect, and resembles noise.
"""

from dataclasses import dataclass

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.noise.timeseries.timeline import Timeline
from kernstop.inference.null.families import Family
from kernstop.inference.tolerances import TINY_FLOAT64

# The events added to each count, as in the empirical logit (Haldane, 1956; Anscombe, 1956).
CONTINUITY_CORRECTION = 0.5
# Relative to the largest total, a smaller distance from a limit of the mean is rounding error.
BOUNDARY_TOLERANCE = 1e-14


@dataclass(frozen=True, eq=False)
class LinkScale:
    """The null fit of a GLM to one or more responses."""

    family: Family
    response_residuals: Array  # (n_responses, n): y − μ
    prior_weights: Array  # (n,)
    sqrt_working_weights: Array  # (n,)

    def compute_residuals(self, timeline: Timeline, y: Array, response_index: int) -> Array:
        """Return g(y) − g(μ) for one response, of shape (n_times,). `y` has shape (n,).

        Rows that share a time are pooled first, so the bias of g shrinks along with the noise.
        """
        rows = np.array([y, y - self.response_residuals[response_index]])
        max_mean = self.family.max_mean
        if y.min() < 0 or y.max() > max_mean:  # a binary y may be coded by any two values
            rows = (rows - y.min()) / np.ptp(y)
        totals = timeline.average_by_time(rows * self.prior_weights)
        weights = timeline.average_by_time(self.prior_weights)
        # Weights and rates have arbitrary units, so the smallest positive total stands for 1 event.
        distances = np.concatenate([totals[0], max_mean * weights - totals[0]])
        is_interior = distances > BOUNDARY_TOLERANCE * totals[0].max()
        event_size = 0.0 if is_interior.all() else distances[is_interior].min()
        correction = CONTINUITY_CORRECTION * event_size
        means = (totals + correction) / (weights + 2 * correction / max_mean)
        observed, fitted = self.family.apply_link(
            means.clip(TINY_FLOAT64, max_mean * (1 - BOUNDARY_TOLERANCE))
        )
        return observed - fitted
