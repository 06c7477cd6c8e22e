"""The scenarios and entry points over which every conformance property runs.

A new option joins the suite with one line in `FEATURES`, a new family with one in `FAMILIES`, and
a new entry point with one in `ENTRY_POINTS`. A combination that is unsupported by design goes into
`REFUSALS`.

An entry point is called as `run(frame, family, columns)`, where `columns` maps parameters of
`kernel_test` to column names. It tests that y is linear in x, and returns a dict of numbers.
"""

import io
import json
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter

from kernstop import check, check_predictions, kernel_test
from kernstop.cli.main import main

ROW_COUNT = 120
CLUSTER_SIZE = 4
RESAMPLE_COUNT = 199
TEST_OPTIONS = {"n_resamples": RESAMPLE_COUNT, "rng": 0}
# One in this many combinations runs in the quick suite. It is coprime to the number of families,
# so the quick ones pair every family with every entry point.
QUICK_STRIDE = 10


class Family(NamedTuple):
    glm_family: sm.families.Family
    intercept: float
    draw_mean: Callable  # (rng, mean, count) -> the mean of `count` observations
    large_effects: tuple  # increasing, on the scale of the link


FAMILIES = {
    "gaussian": Family(
        sm.families.Gaussian(), 10, lambda rng, mean, k: rng.normal(mean, k**-0.5), (3, 30, 3000)
    ),
    "binomial": Family(
        sm.families.Binomial(), 0, lambda rng, mean, k: rng.binomial(k, mean) / k, (3, 5, 9)
    ),
    "poisson": Family(
        sm.families.Poisson(), 2, lambda rng, mean, k: rng.poisson(k * mean) / k, (1, 2, 5)
    ),
}


class Feature(NamedTuple):
    draw_column: Callable  # rng -> the values of the parameter
    draw_effect: Callable = lambda rng, values: 0  # -> its term of the linear predictor
    is_noise: bool = False  # whether that term is unknown to a prediction


# By parameter of `kernel_test`, which is also the name of the column.
FEATURES = {
    "weights": Feature(lambda rng: rng.integers(1, 6, ROW_COUNT)),
    "groups": Feature(
        lambda rng: np.arange(ROW_COUNT) // CLUSTER_SIZE,
        lambda rng, groups: rng.normal(0, 0.3, ROW_COUNT)[groups],
        is_noise=True,
    ),
    "time": Feature(
        lambda rng: np.arange(ROW_COUNT),
        lambda rng, time: lfilter([1], [1, -0.6], rng.normal(0, 0.25, ROW_COUNT)),
        is_noise=True,
    ),
    "covariates": Feature(lambda rng: rng.normal(size=ROW_COUNT), lambda rng, z: 0.3 * z),
}
# The error message for each set of features that no entry point accepts.
REFUSALS = {frozenset({"groups", "time"}): "or groups, not both"}


class Scenario(NamedTuple):
    family: str
    features: tuple[str, ...]

    def __str__(self):
        return "+".join((self.family, *self.features))

    @property
    def columns(self):
        return {name: name for name in self.features}

    @property
    def refusal(self):
        """The expected error message, or None if the scenario is supported."""
        return next((text for key, text in REFUSALS.items() if key <= set(self.features)), None)

    def generate_frame(self, effect=0.2):
        """Return data whose linear predictor departs from a line by `effect` times a cosine."""
        rng = np.random.default_rng(0)
        family = FAMILIES[self.family]
        frame = pd.DataFrame({"x": rng.random(ROW_COUNT)})
        null_predictor = family.intercept + 0.5 * frame["x"].to_numpy()
        departure = effect * np.cos(2 * np.pi * frame["x"].to_numpy())
        for name in self.features:
            feature = FEATURES[name]
            frame[name] = values = feature.draw_column(rng)
            if feature.is_noise:
                departure += feature.draw_effect(rng, values)
            else:
                null_predictor += feature.draw_effect(rng, values)
        inverse_link = family.glm_family.link.inverse
        counts = np.asarray(frame.get("weights", 1))
        frame["y"] = family.draw_mean(rng, inverse_link(null_predictor + departure), counts)
        return frame.assign(predicted=inverse_link(null_predictor))


SCENARIOS = [
    Scenario(family, features)
    for feature_count in range(len(FEATURES) + 1)
    for features in combinations(FEATURES, feature_count)
    for family in FAMILIES
]


def select_columns(frame, columns):
    return {parameter: frame[name] for parameter, name in columns.items()}


def split_formula(columns):
    """Return the formula of the null model, and the `columns` that are not its terms."""
    options = dict(columns)
    return " + ".join(filter(None, ["y ~ x", options.pop("covariates", None)])), options


def get_test_fields(result):
    return {"pvalue": result.pvalue, "statistic": result.statistic}


def call_kernel_test(frame, family, columns):
    options = select_columns(frame, columns) | TEST_OPTIONS
    return kernel_test(frame["x"], frame["y"], null="linear", family=family, **options)


def run_kernel_test(frame, family, columns):
    return get_test_fields(call_kernel_test(frame, family, columns))


def run_curve(frame, family, columns):
    curve = call_kernel_test(frame, family, columns).curve(at=np.linspace(0.05, 0.95, 19))
    return {name: curve[name].to_numpy() for name in ("fit", "low", "high", "null")}


def run_check_formula(frame, family, columns):
    formula, options = split_formula(columns)
    return get_test_fields(check(formula, frame, family=family, **options, **TEST_OPTIONS)["x"])


def run_check_fit(frame, family, columns):
    formula, options = split_formula(columns)
    keywords = {"weights": "var_weights", "freq_weights": "freq_weights"}
    weights = {keywords[key]: frame[options.pop(key)] for key in keywords if key in options}
    fit = smf.glm(formula, frame, family=FAMILIES[family].glm_family, **weights).fit()
    return get_test_fields(check(fit, **options, **TEST_OPTIONS)["x"])


def run_check_predictions(frame, family, columns):
    options = select_columns(frame, columns) | TEST_OPTIONS
    # Predictions need no adjustment, so a covariate is one more column along which to test.
    x = pd.concat([frame["x"], options.pop("covariates", None)], axis=1)
    return get_test_fields(check_predictions(frame["y"], frame["predicted"], x, **options))


def run_command(command, frame, family, arguments, columns):
    """Return the JSON record of a command, or raise its error message as a ValueError."""
    flags = [f"--{key.replace('_', '-')}={name}" for key, name in columns.items()]
    flags += [f"--family={family}", f"--resamples={RESAMPLE_COUNT}", "--seed=0", "--json"]
    with (
        TemporaryDirectory() as directory,
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        path = Path(directory, "data.csv")
        frame.to_csv(path, index=False)
        status = main([command, str(path), *arguments, *flags])
    if status:
        raise ValueError(stderr.getvalue())
    return json.loads(stdout.getvalue())


def run_test_command(frame, family, columns):
    options = {"adjust" if key == "covariates" else key: name for key, name in columns.items()}
    record = run_command("test", frame, family, ["--x=x", "--y=y", "--null=linear"], options)
    return {name: record[name] for name in ("pvalue", "statistic")}


def run_check_command(frame, family, columns):
    formula, options = split_formula(columns)
    record = run_command("check", frame, family, [formula], options)
    return {"pvalue": record["variables"][0]["pvalue"]}


ENTRY_POINTS = {
    "kernel_test": run_kernel_test,
    "curve": run_curve,
    "check_formula": run_check_formula,
    "check_fit": run_check_fit,
    "check_predictions": run_check_predictions,
    "test_command": run_test_command,
    "check_command": run_check_command,
}


def parametrize_product(*, without=None, entry_points=ENTRY_POINTS, refused=False):
    """Parametrize a test's `scenario` and `entry_point`.

    `without` omits the scenarios that have this feature. `refused` selects the unsupported
    scenarios instead of the supported ones.
    """
    scenarios = [s for s in SCENARIOS if bool(s.refusal) == refused and without not in s.features]
    parameters = [
        pytest.param(
            scenario,
            name,
            id=f"{scenario}-{name}",
            marks=[pytest.mark.slow] if (scenario_index + index) % QUICK_STRIDE else [],
        )
        for scenario_index, scenario in enumerate(scenarios)
        for index, name in enumerate(entry_points)
    ]
    return pytest.mark.parametrize(("scenario", "entry_point"), parameters)
