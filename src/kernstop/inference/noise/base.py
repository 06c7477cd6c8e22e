"""The noise model for independent units, and the whitening interface that all others share."""

from dataclasses import dataclass

import numpy as np

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.inference.linalg.factors import Features
from kernstop.inference.notes import Note
from kernstop.inference.units import Clusters, Units


@dataclass(frozen=True)
class Noise:
    """Independent `units`. A subclass adds correlation, for feasible generalised least squares.

    A subclass needs to override only `fit`, `whiten` and `description`. It must be a frozen
    dataclass with its parameters as fields: responses whose fitted models compare equal share one
    spectral decomposition.
    """

    units: Units  # independent after whitening

    def fit(self, residuals: Array) -> list[Noise]:
        """Return a fitted model for each row of `residuals`, which has shape (n_responses, n)."""
        return [self] * len(residuals)

    def whiten(self, values: Array) -> Array:
        """Apply the linear map that decorrelates the noise, along the last axis of `values`."""
        return values

    @property
    def description(self) -> str:
        """The text of the `noise` line in a result's summary."""
        if isinstance(self.units, Clusters):
            return f"clustered in {self.units.count:,} independent groups, variance may be unequal"
        return "independent, variance may be unequal"

    @property
    def is_white(self) -> bool:
        """Whether `whiten` is the identity, so that callers can skip it."""
        return type(self).whiten is Noise.whiten

    def whiten_features(self, features: Features) -> Features:
        """Apply `whiten` to each column of `features`. The result is a dense (n, rank) matrix."""
        if self.is_white:
            return features
        whitened = np.empty((features.rank, features.n))
        identity = np.eye(features.rank)
        for block in split_into_blocks(features.rank, features.n):
            whitened[block] = self.whiten(features.combine(identity[block]))
        # An explicit rotation defers later ones, which on a large table cost more than they save.
        return Features(whitened.T, rotation=identity if whitened.size > 2**20 else None)

    @property
    def whitened_sd(self) -> float:
        """The ratio of the standard deviation after whitening to that before."""
        return 1.0

    @property
    def variance_dof(self) -> float:
        """The uncertainty that estimated parameters add to Var(z), as χ² degrees of freedom."""
        return np.inf

    @property
    def max_df(self) -> float:
        """The most degrees of freedom at which a signal can be distinguished from this noise."""
        return np.inf

    @property
    def notes(self) -> list[Note]:
        """Caveats for the result, as a new list."""
        return []
