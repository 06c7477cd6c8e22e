"""Checks that each method can run in a scenario, and finds the settings that it uses."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kernstop.inference import choices
from kernstop.inference.dataset import Dataset
from kernstop.inference.method.base import Method
from kernstop.inference.pipeline import Pipeline, check_method
from kernstop.study.config.component import Component, get_signature
from kernstop.study.config.settings import SETTINGS, Scenario
from kernstop.study.errors import ConfigError, DataError, wrap_config_errors
from kernstop.study.execution.simulate import Draw, Simulator
from kernstop.study.statistics import Statistic

_TEST_SETTINGS = frozenset(key for key, setting in SETTINGS.items() if setting.role == "test")
# The defaults of a study and of `kernel_test`. A plug-in is assumed to test for no effect of x.
_NO_EFFECT_NULLS = ("zero", "constant")


class MethodProfile(NamedTuple):
    """What one method receives in one scenario."""

    is_builtin: bool
    key_settings: frozenset[str]  # the test settings in its cache key
    overridable_settings: frozenset[str]  # those for which an override has an effect
    knows_sigma: bool
    knows_null: bool = True  # whether it is given the null's covariates and offset
    statistic_calibration: str | None = None


def check_scenario(
    settings: Scenario, methods: Mapping[str, Component], sample_sizes: list[int], level: float
) -> dict[str, MethodProfile]:
    """Return each method's profile, or raise ConfigError if every replication would fail."""
    try:
        draw = Simulator(settings, []).draw_replication(min(sample_sizes), 0)
    except DataError as error:
        raise ConfigError(str(error)) from error
    profiles = {}
    for name, component in methods.items():
        with wrap_config_errors(f"method {name}"):
            simulator = Simulator(settings, [component])
            method = simulator.methods[0]
            passed = frozenset(["step_size"] if component.takes_default("step_size") else [])
            if isinstance(method, Method):
                _check_builtin(simulator, draw, max(sample_sizes), level)
                profiles[name] = _profile_builtin(component, settings, passed)
            elif isinstance(method, Statistic):
                _check_statistic(simulator, draw, level)
                profiles[name] = _profile_statistic(method, settings, draw.data, passed)
            else:
                _check_plugin(simulator)
                profiles[name] = _profile_plugin(simulator, draw.data, passed)
    return profiles


def _check_resample_count(n_resamples: int, level: float) -> None:
    if level * (n_resamples + 1) < 1:
        raise ValueError(
            "n_resamples must be at least 1/level − 1 for a test to reject; "
            f"got {n_resamples} at level {level:g}"
        )


def _check_signature(
    kind: str, function: Any, positional_names: Sequence[str], keywords: Sequence[str] = ()
) -> None:
    """Raise a ValueError unless `function` accepts these arguments and requires no others."""
    try:
        signature = get_signature(function)
    except ValueError:  # A compiled function may have no signature.
        return
    try:
        signature.bind(*positional_names, **dict.fromkeys(keywords))
    except TypeError as error:
        raise ValueError(
            f"{kind} must be callable as ({', '.join(positional_names)}); "
            f"got the parameters ({', '.join(signature.parameters)}): {error}"
        ) from error


def _check_builtin(simulator: Simulator, draw: Draw, max_n: int, level: float) -> None:
    (method,) = simulator.methods
    test_settings = simulator.test_settings
    check_method(method, test_settings, max_n)
    if test_settings.uses_resampling:
        _check_resample_count(test_settings.n_resamples, level)
    pipeline = Pipeline(draw.data, test_settings, uses_whole_path=method.uses_whole_path)
    method.prepare(pipeline.model_cache.get_model(), draw.streams)


def _profile_builtin(
    component: Component, settings: Scenario, passed: frozenset[str]
) -> MethodProfile:
    # The simulator's copy has inherited the study's values, so it cannot show which were unset.
    method = component.build(step_size=settings["step_size"])
    unused = {
        name
        for name in ("step_size", "iteration")
        if not (method.uses_descent and (name in passed or getattr(method, name, False) is None))
    }
    knows_sigma = settings["sigma"] is not None and not method.uses_whole_path
    return MethodProfile(True, _TEST_SETTINGS, _TEST_SETTINGS - unused, knows_sigma)


def _check_statistic(simulator: Simulator, draw: Draw, level: float) -> None:
    (statistic,) = simulator.methods
    assert isinstance(statistic, Statistic)
    settings, data = simulator.settings, draw.data
    has_times = data.time is not None or data.date_column is not None
    if settings["serial"] is True or (settings["serial"] == "auto" and has_times):
        raise ValueError(
            "serial must be false for a Statistic, whose calibrations do not model a series; "
            f"got {str(settings['serial']).lower()}"
        )
    null = simulator.get_linear_null(draw).model
    if any(choices.select_families(null.select_rows(data.y), null, simulator.test_settings)):
        raise ValueError(
            "family must be gaussian for a Statistic, whose null model is fitted by least "
            f"squares; got {settings['family']}"
        )
    simulator.get_statistic_design(statistic, draw)
    overrides_compute = type(statistic).compute is not Statistic.compute
    compute = statistic.compute if overrides_compute else statistic.function
    _check_signature("a statistic", compute, ("residuals", "design"))
    if statistic.calibration != "reference":
        _check_resample_count(settings["n_resamples"], level)


def _profile_statistic(
    statistic: Statistic, settings: Scenario, data: Dataset, passed: frozenset[str]
) -> MethodProfile:
    is_used = {
        "sigma": statistic.uses_sigma,
        "kernel": statistic.uses_kernel,
        "n_resamples": statistic.calibration != "reference",
    }
    is_clustered = statistic.calibration == "wild" and data.groups is not None
    used = passed | {"null_model", "adjustment"} | {name for name in is_used if is_used[name]}
    return MethodProfile(
        is_builtin=False,
        key_settings=used,
        overridable_settings=used | {"family", "serial"},  # they decide whether it is refused
        knows_sigma=statistic.uses_sigma and settings["sigma"] is not None,
        statistic_calibration=statistic.describe_calibration() + " by cluster" * is_clustered,
    )


def _check_plugin(simulator: Simulator) -> None:
    (plugin,), (names,) = simulator.methods, simulator.requested_arguments
    try:
        _check_signature("a method", plugin, ("x", "y", "rng"), names)
    except ValueError as error:
        hint = "Wrap a function of (residuals, design) in kernstop.Statistic"
        raise ValueError(f"{error}. {hint}") from error
    if "f" in names and not simulator.mean_function:
        raise ValueError("it asks for f, which is known only for a built-in response")
    if "kernel" in names:
        simulator.get_kernel_function()
    _check_null_model(plugin, simulator.settings["null_model"])


def _check_null_model(plugin: Any, null_model: str) -> None:
    """Raise a ValueError if `plugin` would test another hypothesis than the built-in methods."""
    if null_model in _NO_EFFECT_NULLS:
        return
    if "null_model" not in get_signature(plugin).parameters:
        raise ValueError(
            f"it must have a parameter null_model after (x, y, rng) to test null_model="
            f"{null_model}; without one, null_model must be {' or '.join(_NO_EFFECT_NULLS)}"
        )


def _profile_plugin(simulator: Simulator, data: Dataset, passed: frozenset[str]) -> MethodProfile:
    (plugin,), (names,) = simulator.methods, simulator.requested_arguments
    settings = simulator.settings
    used = passed | _TEST_SETTINGS.intersection(names)
    bound_arguments = getattr(plugin, "keywords", {})
    knows_null = (
        bound_arguments.get("null_model", settings["null_model"]) == settings["null_model"]
        and (not data.covariates or "covariates" in names)
        and (data.offset is None or "offset" in names)
    )
    return MethodProfile(
        is_builtin=False,
        key_settings=used | {"step_size", "null_model"},
        # `calibration` decides whether the tables mark a plug-in as self-calibrated.
        overridable_settings=used | {"calibration"},
        knows_sigma="sigma" in names and settings["sigma"] is not None,
        knows_null=knows_null,
    )
