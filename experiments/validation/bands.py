"""The coverage and half-width of the simultaneous 95% band of `curve`."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.random import Generator
from omegaconf import DictConfig

from experiments.plots import make_panels, set_log_scale
from experiments.runner import Row, run_script
from experiments.simulation import (
    average_rows,
    run_replications,
)
from kernstop import kernel_test
from kernstop.inference.arrays import Array
from kernstop.report.style import REFERENCE_LINE_STYLE, get_series_style
from kernstop.study.generators.series import draw_ar1_noise, draw_fractional_gaussian_noise
from kernstop.study.generators.signals import compute_paper_signal
from kernstop.study.results.monte_carlo import Z_95

MEANS = {
    "0": np.zeros_like,
    "x": lambda x: x,
    "twice the paper's": lambda x: 2 * compute_paper_signal(x),
    "cos 4πx": lambda x: np.cos(4 * np.pi * x),
    "a kink": lambda x: 3 * np.abs(x - 0.5),
    "a bump": lambda x: 2 * np.exp(-0.5 * ((x - 0.3) / 0.05) ** 2),
}
# The standard deviation of the noise, as a function of x.
NOISES = {"equal": np.ones_like, "unequal": lambda x: 0.2 + 2 * x**2}


def generate_data(rng: Generator, n: int, mean: str, noise: str) -> tuple[Array, Array]:
    x = rng.random(n)
    return x, rng.normal(MEANS[mean](x), NOISES[noise](x))


class Scenario(NamedTuple):
    """A design whose x is not uniform and independent."""

    generate_x: Callable[[Generator, int], Array]
    compute_mean: Callable[[Array], Array]
    draw_series: Callable[[Array, Generator], Array] | None = None  # None for independent noise
    compute_noise_sd: Callable[[Array], Array] = np.ones_like


# By the labels of the mean and the noise.
SCENARIOS = {
    ("log x, lognormal x", "equal"): Scenario(lambda rng, n: rng.lognormal(0, 1.2, n), np.log),
    ("a line, lognormal x", "equal"): Scenario(
        lambda rng, n: rng.lognormal(0, 1.2, n), lambda x: 0.4 * x
    ),
    ("a line, lognormal x", "proportional"): Scenario(
        lambda rng, n: rng.lognormal(0, 1.2, n), lambda x: 0.4 * x, compute_noise_sd=lambda x: x
    ),
    ("log x, exponential x", "equal"): Scenario(lambda rng, n: rng.exponential(size=n), np.log),
    ("a trend", "long-memory"): Scenario(
        lambda _, n: np.linspace(0, 5, n),
        np.sin,
        partial(draw_fractional_gaussian_noise, hurst=0.85),
    ),
    ("sin x, AR(1) x", "AR(1)"): Scenario(
        lambda rng, n: draw_ar1_noise(np.arange(n), rng, rho=0.9),
        np.sin,
        partial(draw_ar1_noise, rho=0.8),
    ),
}


def measure_band(
    rng: Generator, x: Array, y: Array, compute_mean: Callable[[Array], Array], time: Array | None
) -> Row:
    (curve,) = kernel_test(x, y, time=time, n_resamples=1, rng=rng).curves().curves
    true_mean = compute_mean(curve.x)
    is_covered = ((curve.low <= true_mean) & (true_mean <= curve.high)).all()
    return {"coverage": float(is_covered), "half_width": (curve.high - curve.low).mean() / 2}


def evaluate_band(rng: Generator, n: int, mean: str, noise: str) -> Row:
    return measure_band(rng, *generate_data(rng, n, mean, noise), MEANS[mean], time=None)


def evaluate_scenario(rng: Generator, n: int, mean: str, noise: str) -> Row:
    scenario = SCENARIOS[mean, noise]
    x = scenario.generate_x(rng, n)
    if scenario.draw_series is None:
        time, errors = None, rng.standard_normal(n)
    else:
        time = np.arange(n)
        errors = scenario.draw_series(time, rng)
    y = scenario.compute_mean(x) + scenario.compute_noise_sd(x) * errors
    return measure_band(rng, x, y, scenario.compute_mean, time)


def compute_results(config: DictConfig) -> pd.DataFrame:
    cells = [(mean, noise, evaluate_band) for noise, mean in product(NOISES, MEANS)]
    cells += [(mean, noise, evaluate_scenario) for mean, noise in SCENARIOS]
    parts = []
    for n, (mean, noise, evaluate) in product(config.n, cells):
        cell = {"n": n, "noise": noise, "mean": mean}
        # A series costs several times as much to fit.
        is_series = mean not in MEANS and SCENARIOS[mean, noise].draw_series is not None
        count = config.replications // 2 if is_series else config.replications
        bands = run_replications(config, partial(evaluate, **cell), count)
        parts.append(pd.DataFrame(bands).assign(**cell))
    return average_rows(parts, ["n", "noise", "mean"])


def draw_figure(frame: pd.DataFrame) -> Figure:
    figure, (row,) = make_panels(1, 2)
    figure.set_figwidth(7.5)
    figure.set_figheight(5)
    is_uniform = frame["mean"].isin(list(MEANS))
    labels = frame["mean"].where(is_uniform, frame["mean"] + ", " + frame["noise"] + " noise")
    codes, tick_labels = pd.factorize(labels)
    frame = frame.assign(position=codes, is_unequal=frame["noise"] == "unequal")
    for index, ((n, is_unequal), case_rows) in enumerate(frame.groupby(["n", "is_unequal"])):
        positions = case_rows["position"] + 0.15 * index - 0.22
        label = f"n = {n:,}" + (", unequal noise" if is_unequal else "")
        style = get_series_style(index, linestyle="none", label=label)
        for axes, column in zip(row, ("coverage", "half_width"), strict=True):
            axes.errorbar(
                case_rows[column], positions, xerr=Z_95 * case_rows[f"{column}_se"], **style
            )
            axes.set(xlabel=column.replace("_", "-"), ylim=(codes.max() + 0.5, -0.5), yticks=[])
    set_log_scale(row[1], "x")
    row[0].axvline(0.95, **REFERENCE_LINE_STYLE)
    row[0].set_yticks(range(len(tick_labels)), list(tick_labels))
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


if __name__ == "__main__":
    run_script(__file__, compute_results, draw_figure)
