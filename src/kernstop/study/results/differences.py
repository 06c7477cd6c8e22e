"""Paired differences in rejection rate between methods that tested the same data."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kernstop.inference.arrays import Array

DIFFERENCE_COLUMNS = ("scenario", "method", "versus", "n", "c", "pairs", "difference", "se")


def estimate_mean(values: Array) -> tuple[float, float]:
    """Return the mean and its standard error, ignoring NaN."""
    values = values[~np.isnan(values)]
    mean = values.mean() if len(values) else np.nan
    return mean, values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan


def compare_methods(
    pvalues: Mapping[str, Array], level: float, reference: str | None
) -> Iterator[dict[str, Any]]:
    """Yield one cell's differences: each method minus `reference`, or all pairs if that is None.

    `pvalues` has an array of shape (replications,) for each method, with NaN for a failure.
    """
    pairs: list[tuple[str, str]] = []
    if reference is None:
        pairs = list(combinations(pvalues, 2))
    elif reference in pvalues:
        pairs = [(name, reference) for name in pvalues if name != reference]
    for first, second in pairs:
        both = np.array([pvalues[first], pvalues[second]])
        rejected = (both[:, ~np.isnan(both).any(axis=0)] <= level).astype(float)
        difference, error = estimate_mean(rejected[0] - rejected[1])
        statistics = {"pairs": rejected.shape[1], "difference": difference, "se": error}
        yield {"method": first, "versus": second} | statistics


def compute_paired_differences(
    summary: pd.DataFrame, replications: pd.DataFrame, config: dict[str, Any], reference: str | None
) -> pd.DataFrame:
    """Return the table of differences.csv for `reference`, from a finished run's tables."""
    if reference not in (None, *config["method"]):
        raise ValueError(
            f"reference must be one of {', '.join(config['method'])}, or None; got {reference!r}"
        )
    keys = [key for key in ("scenario", "n", "c") if key in summary]
    # A loaded summary has c to ten significant digits, and replications.csv has it in full.
    indices = {
        (*key[:-1], f"{key[-1]:.10g}"): index
        for key, index in replications.groupby(["method", *keys]).indices.items()
    }
    numbers, values = (replications[column].to_numpy() for column in ("replication", "pvalue"))
    rows = []
    for key, cell in summary.groupby(keys, sort=False):
        pvalues = {name: np.full(config["replications"], np.nan) for name in cell["method"]}
        for name, array in pvalues.items():
            index = indices.get((name, *key[:-1], f"{key[-1]:.10g}"), [])
            array[numbers[index]] = values[index]
        labels = dict(zip(keys, key, strict=True))
        rows += [labels | row for row in compare_methods(pvalues, config["level"], reference)]
    columns = [name for name in DIFFERENCE_COLUMNS if name != "scenario" or name in keys]
    table = pd.DataFrame(rows, columns=columns)
    mark_self_calibrated(table, config)
    return table


def mark_self_calibrated(table: pd.DataFrame, config: dict[str, Any]) -> None:
    """Add the column `self_calibrated` to `table`, if `config` names such methods."""
    if "self_calibrated" in config:
        is_marked = table.filter(["method", "versus"]).isin(config["self_calibrated"])
        table["self_calibrated"] = is_marked.any(axis=1)
