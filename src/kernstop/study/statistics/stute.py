"""Stute's test, on the cumulative sums of the residuals."""

from dataclasses import dataclass

import numpy as np

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.study.statistics import Statistic, StatisticDesign


@dataclass(frozen=True)
class Stute(Statistic):
    """The Cramér–von Mises statistic n⁻² Σᵢ (Σⱼ eⱼ 1{xⱼ ≤ xᵢ})² of the residuals e.

    With several columns of x, the inequality holds in every column, and the cost is quadratic in n.

    Parameters
    ----------
    calibration : str, default "wild"
    multipliers : str, default "mammen"
    rescale_residuals : bool, default False
        As in `Statistic`. The defaults are the authors' wild bootstrap.

    References
    ----------
    Stute, W., González Manteiga, W. and Presedo Quindimil, M. (1998). Bootstrap approximations in
    model checks for regression. Journal of the American Statistical Association 93, 141–149.
    """

    calibration: str = "wild"
    multipliers: str = "mammen"
    rescale_residuals: bool = False
    vectorized = True

    def prepare(self, design: StatisticDesign) -> tuple[Array, Array] | None:
        """Return the indices that sort x, and the size of each run of ties at its last index."""
        if design.x.ndim != 1:
            return None
        _, sizes = np.unique(design.x, return_counts=True)
        multiplicities = np.zeros(design.n)
        multiplicities[sizes.cumsum() - 1] = sizes
        return np.argsort(design.x), multiplicities

    def compute(self, residuals: Array, design: StatisticDesign) -> Array:
        """Return the statistic of each row of `residuals`."""
        if design.prepared is not None:
            order, multiplicities = design.prepared
            sums = residuals.take(order, axis=1)
            np.cumsum(sums, axis=1, out=sums)
            return np.square(sums, out=sums) @ multiplicities / design.n**2
        totals = np.zeros(len(residuals))
        for block in split_into_blocks(design.n, design.x.size):
            sums = residuals @ np.all(design.x[:, None] <= design.x[block], axis=2).astype(float)
            totals += np.vecdot(sums, sums)
        return totals / design.n**2
