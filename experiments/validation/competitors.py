"""The tables of docs/competitors.md, from the replications of the `competitors` experiments."""

from pathlib import Path

import numpy as np
import pandas as pd

from experiments.runner import write_csv
from kernstop.inference.arrays import Array
from kernstop.study.results.monte_carlo import estimate_rate
from kernstop.study.results.planning import compute_randomised_power
from kernstop.study.storage.store import NULL_PVALUE

LEVEL = 0.05
REFERENCE_METHOD = "adaptive"
BOOTSTRAP_COUNT = 200
# Consentino and Claeskens (2010), Table 2, row "Orig" with the cosine basis: size by n and level.
PUBLISHED_SIZES = {
    30: {0.01: 0.0135, 0.05: 0.0835, 0.1: 0.1655},
    50: {0.01: 0.0150, 0.05: 0.0595, 0.1: 0.1285},
}
PUBLISHED_REPLICATIONS = 2000


def compute_rates(null_pvalues: Array, pvalues: Array) -> dict[str, Array]:
    """Return each method's mean rates, from arrays of shape (methods, scenarios, replications)."""
    adjusted = compute_randomised_power(null_pvalues, pvalues, LEVEL)
    return {
        "size": np.mean(null_pvalues <= LEVEL, axis=(1, 2)),
        "power": np.mean(pvalues <= LEVEL, axis=(1, 2)),
        "adjusted": adjusted.mean(axis=1),
    }


def summarise_scenarios(replications: pd.DataFrame, c: float) -> pd.DataFrame:
    """Return each method's rates at `c`, averaged over scenarios, and their standard errors.

    Scenarios and methods share random numbers, so the bootstrap resamples whole replications.
    """
    methods = replications["method"].unique().tolist()

    def select_array(column: str, strength: float) -> Array:
        rows = replications[replications["c"] == strength]
        table = rows.pivot(index=["method", "scenario"], columns="replication", values=column)
        return np.array([table.loc[method] for method in methods])

    pvalues = select_array("pvalue", c)
    null_pvalues = select_array("pvalue", 0)
    if np.isnan(pvalues).any() or np.isnan(null_pvalues).any():
        raise ValueError("replications must be complete; got failed replications")
    if NULL_PVALUE in replications:
        signal_null_pvalues = select_array(NULL_PVALUE, c)
        null_pvalues = np.where(np.isnan(signal_null_pvalues), null_pvalues, signal_null_pvalues)

    def compute_columns(indices: Array) -> dict[str, Array]:
        rates = compute_rates(null_pvalues[..., indices], pvalues[..., indices])
        reference = rates["adjusted"][methods.index(REFERENCE_METHOD)]
        return rates | {"difference": rates["adjusted"] - reference}

    count = pvalues.shape[-1]
    resamples = np.random.default_rng(0).integers(count, size=(BOOTSTRAP_COUNT, count))
    resampled = [compute_columns(indices) for indices in resamples]
    frame = pd.DataFrame({"c": c, "method": methods, "replications": count})
    for name, values in compute_columns(np.arange(count)).items():
        frame[name] = values
        frame[f"{name}_se"] = np.std([columns[name] for columns in resampled], axis=0, ddof=1)
    return frame


def summarise_panels(replications: pd.DataFrame) -> pd.DataFrame:
    """Summarise all the everyday scenarios, and those that share each value of a key."""
    if "scenario" not in replications:
        replications = replications.assign(scenario="signal=paper")
    is_paper = replications["scenario"].str.contains("signal=paper")
    panels = {"paper": replications[is_paper], "everyday": replications[~is_paper]}
    everyday = panels["everyday"]
    for key in ("null_model", "x", "signal"):
        values = everyday["scenario"].str.extract(rf"\b({key}=\S+)", expand=False)
        panels |= {str(value): rows for value, rows in everyday.groupby(values, sort=False)}
    frames = {
        (panel, c): summarise_scenarios(rows, c)
        for panel, rows in panels.items()
        for c in rows["c"].unique()
        if c != 0
    }
    return pd.concat(frames, names=["panel", None, None]).reset_index("panel")


def compare_published_sizes(replications: pd.DataFrame) -> pd.DataFrame:
    """Return each scenario's sizes beside the published ones, with the z score of the gap."""
    rows = []
    for (scenario, n), group in replications.groupby(["scenario", "n"], sort=False):
        for level, published in PUBLISHED_SIZES[group["n"].iloc[0]].items():
            estimate = estimate_rate(np.sum(group["pvalue"].to_numpy() <= level), len(group))
            published_se = np.sqrt(published * (1 - published) / PUBLISHED_REPLICATIONS)
            rate, se = float(estimate["rate"]), float(estimate["se"])
            z = (published - rate) / np.hypot(se, published_se)
            rows.append((scenario, n, level, rate, se, published, published_se, z))
    columns = ["scenario", "n", "level", "rate", "se", "published", "published_se", "z"]
    return pd.DataFrame(rows, columns=columns)


if __name__ == "__main__":
    for experiment, summarise in {
        "competitors": summarise_panels,
        "competitors_paper": summarise_panels,
        "competitors_published": compare_published_sizes,
    }.items():
        frame = summarise(pd.read_csv(f"results/runs/{experiment}/replications.csv"))
        write_csv(frame, Path(f"results/{experiment}/rates.csv"))
