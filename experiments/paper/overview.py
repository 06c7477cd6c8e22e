"""Mean squared error and power against the step, and where each rule stops."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from omegaconf import DictConfig
from threadpoolctl import threadpool_limits

from experiments.plots import draw_curves, make_panels, set_log_scale
from experiments.runner import Row, run_script
from experiments.simulation import (
    average_rows,
    build_simulator,
    decompose_kernel,
    load_kernel,
    run_normal_test,
)
from kernstop.inference.filters import compute_ridge_filter
from kernstop.inference.method.descent import Descent
from kernstop.report.method_styles import get_method_style
from kernstop.study.storage.store import FIELDS

RULES = ["es_same_step", "es", "oracle_es", "theory_es", "cv_ridge"]
RULE_LABELS = {
    "estimation": "rule 4.1",
    "es_same_step": "ES (the paper's)",
    "es": "pilot ES (ours)",
    "oracle_es": "oracle",
    "theory_es": "rule 3.1",
    "cv_ridge": "CV ridge",
}


def generate_rows(config: DictConfig, kernel_name: str, signal: str) -> Iterator[Row]:
    n = config.n
    kernel = load_kernel(kernel_name)
    simulator = build_simulator(config, kernel=kernel_name, signal=signal, method=RULES)
    for replication in range(config.replications):
        draw = simulator.draw_replication(n, replication)
        spectrum = decompose_kernel(kernel, draw.x)
        signal_z, z = spectrum.eigenvectors.project(
            np.array([draw.signal, draw.signal + draw.noise])
        )
        descent = Descent(spectrum.eigenvalues, config.step_size)
        outcomes = [simulator.run_method(index, draw, np.ones(1))[0] for index in range(len(RULES))]
        stops = [outcome[FIELDS.index("steps")] for outcome in outcomes]
        steps = np.array([*config.steps, descent.find_complexity_stop(n, 1), *stops])
        filters = descent.compute_filters(steps)
        # The last rule is CV ridge, which reports 1/λ as its step.
        filters[-1] = compute_ridge_filter(spectrum.eigenvalues, 1 / steps[-1])
        unexplained = draw.signal @ draw.signal - signal_z @ signal_z
        yield {
            "kernel": kernel_name,
            "signal": signal,
            "rule": [*(f"step {t}" for t in config.steps), "estimation", *RULES],
            "log_steps": np.log(steps),
            "mse": (((filters * z - signal_z) ** 2).sum(axis=1) + unexplained) / n,
            "power": run_normal_test(filters, z),
        }


def measure_case(config: DictConfig, kernel: str, signal: str) -> pd.DataFrame:
    with threadpool_limits(1):
        return average_rows(generate_rows(config, kernel, signal), ["kernel", "signal", "rule"])


def compute_results(config: DictConfig) -> pd.DataFrame:
    cases = product(config.kernel, config.signal)
    parts = Parallel(-1)(delayed(measure_case)(config, *case) for case in cases)
    frame = pd.concat(parts, ignore_index=True)
    frame.insert(3, "steps", np.exp(frame.pop("log_steps")))
    return frame.drop(columns="log_steps_se")


def draw_figure(frame: pd.DataFrame) -> Figure:
    cases = frame.groupby(["kernel", "signal"], sort=False)
    figure, grid = make_panels(frame["kernel"].nunique(), 2 * frame["signal"].nunique())
    for pair, ((kernel, signal), case) in zip(grid.reshape(-1, 2), cases, strict=True):
        is_fixed_step = case["rule"].str.startswith("step")
        for axes, column in zip(pair, ("mse", "power"), strict=True):
            draw_curves(axes, case[is_fixed_step], "steps", column, "kernel", "a fixed step")
            axes.lines[0].set(marker="", color="0.5")
            for band in axes.collections:
                band.set_color("0.5")
            for rule in case[~is_fixed_step].to_dict("records"):
                method = "estimation_es" if rule["rule"] == "estimation" else rule["rule"]
                style = get_method_style(method, linestyle="none", markersize=6)
                axes.plot(rule["steps"], rule[column], label=RULE_LABELS[rule["rule"]], **style)
            set_log_scale(axes, "x")
            axes.set_xlabel("step (a rule's geometric mean)")
        pair[0].set(title=f"{kernel} kernel, {signal} signal", ylabel="mean squared error")
        pair[1].set(ylabel="power", ylim=(0, 1.05))
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=7,
    )
    return figure


if __name__ == "__main__":
    run_script(__file__, compute_results, draw_figure)
