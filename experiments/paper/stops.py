"""Appendix A.8: the stops and power of ES, with either bootstrap, against the oracle's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from omegaconf import DictConfig

from experiments.plots import draw_curves, make_panels, set_log_scale
from experiments.runner import Row, run_script
from experiments.simulation import (
    build_study,
)
from kernstop import run_study
from kernstop.report.method_styles import get_method_style

METHODS = ["es", "oracle_es", "es_same_step"]
QUANTILES = {"whislo": 0.05, "q1": 0.25, "med": 0.5, "q3": 0.75, "whishi": 0.95}


def generate_rows(config: DictConfig) -> Iterator[Row]:
    for kernel, c in config.c.items():
        settings = {"n": list(config.n), "replications": config.replications}
        results = run_study(build_study(config, experiment=kernel, method=METHODS, c=c, **settings))
        outcomes = results.replications.set_index(["method", "n"]).sort_index()
        outcomes["rejected"] = (outcomes["pvalue"] <= 0.05).astype(float)
        for method in METHODS:
            for n in config.n:
                rows = outcomes.loc[method, n]
                gap = rows["rejected"] - outcomes.loc["oracle_es", n]["rejected"].to_numpy()
                indicators = {"power": rows["rejected"], "gap": gap, "at_once": rows["steps"] == 1}
                yield {
                    **{"kernel": kernel, "c": c, "method": method, "n": n},
                    **{name: values.mean() for name, values in indicators.items()},
                    **{f"{name}_se": values.sem() for name, values in indicators.items()},
                    **{f"steps_{q:.0%}": rows["steps"].quantile(q) for q in QUANTILES.values()},
                }


def compute_results(config: DictConfig) -> pd.DataFrame:
    return pd.DataFrame(generate_rows(config))


def draw_figure(frame: pd.DataFrame) -> Figure:
    kernels = frame.groupby(["kernel", "c"], sort=False)
    figure, grid = make_panels(len(kernels), 2)
    for (power_axes, stop_axes), ((kernel, c), rows) in zip(grid, kernels, strict=True):
        draw_curves(power_axes, rows, "n", "power", "method")
        power_axes.set(
            title=f"{kernel} study, c = {c:g}", xlabel="n", ylabel="power", ylim=(0, 1.03)
        )
        power_axes.legend()
        for index, (method, part) in enumerate(rows.groupby("method", sort=False)):
            quantiles = part.filter(like="steps_").set_axis(list(QUANTILES), axis=1)
            positions = np.arange(len(part)) + 0.27 * (index - 1)
            line_style = {"color": get_method_style(str(method))["color"]}
            box_styles = {f"{name}props": line_style for name in ("box", "whisker", "cap")}
            box_styles["medianprops"] = {**line_style, "linewidth": 2}
            stop_axes.bxp(
                quantiles.to_dict("records"), positions, widths=0.2, showfliers=False, **box_styles
            )
        stop_axes.set_xticks(range(rows["n"].nunique()), rows["n"].unique())
        stop_axes.set(title="Stops: quartiles, 5% and 95%", xlabel="n", ylabel="step")
        set_log_scale(stop_axes, "y")
    return figure


if __name__ == "__main__":
    run_script(__file__, compute_results, draw_figure)
