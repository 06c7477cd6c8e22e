"""Size-adjusted power, and the sample size or signal strength that reaches a target power."""

import numpy as np
import pandas as pd

from kernstop.inference.arrays import Array, split_into_blocks
from kernstop.study.results.monte_carlo import interpolate_power_curve
from kernstop.study.storage.store import NULL_PVALUE

_BOOTSTRAP_COUNT = 200  # heuristic: the standard errors are then accurate to about 5%


def compute_adjusted_power(replications: pd.DataFrame, level: float) -> pd.DataFrame:
    """Return size-adjusted power and its bootstrap standard error for each cell with c ≠ 0."""
    if not (replications["c"] == 0).any():
        raise ValueError("size-adjusted power needs c = 0 among the strengths")
    keys = [key for key in ("scenario", "method", "n") if key in replications]
    rows = []
    for group_key, group in replications.groupby(keys, sort=False):
        table = group.pivot(index="replication", columns="c", values="pvalue").dropna()
        if 0 not in table or table.empty:
            continue
        null_pvalues = table.pop(0).to_numpy()[None]
        pvalues = table.to_numpy().T
        if NULL_PVALUE in group and group[NULL_PVALUE].notna().all():
            # A method that receives the true signal has its own null distribution at each c.
            null_table = group.pivot(index="replication", columns="c", values=NULL_PVALUE)
            null_pvalues = null_table.loc[table.index, table.columns].to_numpy().T
        # Resample whole replications, because the critical value and the power share their data.
        rng = np.random.default_rng(0)
        resampled = []
        for block in split_into_blocks(_BOOTSTRAP_COUNT, len(table)):
            indices = rng.integers(len(table), size=(block.stop - block.start, len(table)))
            resampled.append(
                compute_randomised_power(null_pvalues[:, indices], pvalues[:, indices], level).T
            )
        power = compute_randomised_power(null_pvalues, pvalues, level)
        errors = np.vstack(resampled).std(axis=0, ddof=1)
        rows += [(*group_key, *cell) for cell in zip(table.columns, power, errors, strict=True)]
    return pd.DataFrame(rows, columns=[*keys, "c", "rate", "se"])


def compute_randomised_power(null_pvalues: Array, pvalues: Array, level: float) -> Array:
    """Return the power, along the last axis, of the randomised test whose size is `level`.

    It rejects below the `level` quantile of `null_pvalues`, and with some probability at it.
    Without randomisation, a resampling test's discrete p-values would give it a smaller size.
    """
    critical_value = np.sort(null_pvalues)[..., int(level * null_pvalues.shape[-1]), None]
    remaining_level = level - np.mean(null_pvalues < critical_value, axis=-1)
    tie_probability = remaining_level / np.mean(null_pvalues == critical_value, axis=-1)
    tie_rate = np.mean(pvalues == critical_value, axis=-1)
    return np.mean(pvalues < critical_value, axis=-1) + tie_probability * tie_rate


def invert_power_curves(summary: pd.DataFrame, key: str, power: float) -> pd.DataFrame:
    """Return the value of `key` at which each curve, and its confidence limits, reach `power`."""
    if key not in ("n", "c"):
        raise ValueError(f"key must be 'n' or 'c'; got {key!r}")
    if not 0 < power < 1:
        raise ValueError(f"power must be between 0 and 1; got {power}")
    cells = summary[summary["c"] != 0] if key == "n" else summary[summary["c"] >= 0]
    keys = [name for name in ("scenario", "method", "n", "c") if name in cells and name != key]
    rows = []
    for curve_key, curve in cells.groupby(keys, sort=False):
        rates = curve[["rate", "ci_high", "ci_low"]].to_numpy().T
        rows.append(
            (*curve_key, *(interpolate_power_curve(curve[key].to_numpy(), r, power) for r in rates))
        )
    return pd.DataFrame(rows, columns=[*keys, key, "low", "high"])
