"""`Study`, which declares and validates each setting.

Hydra's defaults, `--help`, the keys of scenarios and the keys of the store all derive from it.
"""

import itertools
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from kernstop.data.columns import MAX_ROWS
from kernstop.inference.kernel.axis import SCALES
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.settings import CALIBRATIONS, FAMILIES, MAX_RESAMPLES
from kernstop.study.config.catalogue import DEFAULT_OPTIONS, Catalogue
from kernstop.study.config.component import Component
from kernstop.study.config.labels import (
    format_scenario_labels,
    format_scenario_name,
    is_numeric_key,
)
from kernstop.study.config.noise_scale import apply_noise_scale, describe_sigma_mismatch
from kernstop.study.config.resolve import (
    convert_to_list,
    register_component,
    resolve_component,
    resolve_methods,
)
from kernstop.study.errors import ConfigError, wrap_config_errors

MAX_REPLICATIONS = 10**7

# Whether a setting affects the simulated data or the tests. It is None if the setting affects no
# stored value, or if it indexes the stored values, as n and c do.
type SettingRole = Literal["data", "test"] | None
type Scenario = dict[str, Any]  # setting → value


class Setting(NamedTuple):
    """The metadata of one field of `Study`."""

    default: Any
    help: str  # completes "<key> must be ..."
    is_valid: Callable[[Any], Any]
    role: SettingRole
    allowed_in_scenarios: bool


def _declare_setting(
    default: Any,
    help: str,
    is_valid: Callable[[Any], Any] = lambda _: True,
    role: SettingRole = None,
    allowed_in_scenarios: bool = False,
) -> Any:
    setting = Setting(default, help, is_valid, role, allowed_in_scenarios)
    return field(default=default, metadata={"setting": setting})


def _declare_group(name: str, role: SettingRole) -> Any:
    return _declare_setting(
        DEFAULT_OPTIONS[name], "a component", role=role, allowed_in_scenarios=True
    )


def _declare_choice(default: Any, choices: Any) -> Any:
    help = "one of " + ", ".join(str(choice).lower() for choice in choices)
    return _declare_setting(
        default, help, tuple(choices).__contains__, "test", allowed_in_scenarios=True
    )


def _declare_count(default: int, maximum: int, role: SettingRole = None) -> Any:
    help = f"a whole number from 1 to {maximum:,}"
    return _declare_setting(default, help, lambda count: 1 <= count <= maximum, role)


def _declare_probability(default: float) -> Any:
    return _declare_setting(default, "a number between 0 and 1", lambda value: 0 < value < 1)


def _require_distinct(is_valid: Callable[[Any], bool]) -> Callable[[list[Any]], bool]:
    return lambda values: all(map(is_valid, values)) and 0 < len(values) == len(set(values))


def _is_valid_shard(shard: str | None) -> bool:
    if shard is None:
        return True
    match = re.fullmatch(r"([1-9][0-9]{0,8})/([1-9][0-9]{0,8})", shard)
    return match is not None and int(match[1]) <= int(match[2])


@dataclass
class Backend:
    """Where tasks run: in local processes, or on the Dask scheduler at `address`."""

    dask: bool
    address: str | None
    timeout: float  # seconds


@dataclass(frozen=True, kw_only=True)
class Study:
    """The validated, immutable settings of a simulation study.

    All parameters are keyword-only, and the defaults are the paper's study of Figure 4.
    docs/configuration.md lists each default and the allowed values.

    Parameters
    ----------
    kernel, iteration, signal, noise, x, covariates, response : str, dict or object
        The name of an option, a dict with a `_target_` and its arguments, or a Python object.
    method : str, object, list or dict
        The tests to compare: one, several, or a dict by name.
    n : int or list of int
        Sample sizes.
    c : float or list of float
        Signal strengths. The rejection rate at 0 is the size.
    noise_scale : float
        The factor by which the noise is multiplied.
    replications : int
        The number of simulated data sets for each scenario, `n` and `c`.
    seed : int
        The seed of all random streams.
    level, strict_level : float
        The significance levels at which rejection rates are reported.
    step_size : float
        The step size of gradient descent, in (0, 1].
    calibration : str
        How p-values are computed: "normal", "exact", "resample" or "permutation".
    n_resamples : int
        The number of resamples for a p-value.
    null_model, sigma, scale, serial, family, adjustment : str, float or bool
        What the built-in tests assume: the null polynomial, the noise's standard deviation
        ("auto" for the declared scale of the noise, None to estimate it), the scaling of x,
        serial dependence, the response's distribution, and how covariates enter the null.
    scenarios : list of dict
        Grids of settings. Each combination of values in a grid is one scenario.
    x_axis : str, optional
        The figure's horizontal axis: "n", "c" or a swept key.
    reference : str, optional
        The name of the method with which paired differences compare the others.
    math_labels : bool
        Whether `$…$` in labels is typeset as mathematics.
    solve : {"n", "c"}, optional
        The quantity to search for, so that power reaches `target_power`.
    target_power : float
        The power for `solve` and the planning tables.
    check_size : bool or "two_sided"
        Whether the run fails if a size is too large or a replication fails. With "two_sided",
        it also fails if a size is too small.
    size_tolerance : float
        The distance from `level` within which `check_size` accepts a true size.
    shard : str, optional
        "i/k", to run only the i-th of k shares of the replications.
    time_limit : float, optional
        The timeout, in seconds, for one method on one replication.
    n_jobs : int
        The number of processes, or -1 for all cores.
    backend : str or dict
        "local", "dask", or a dict with the keys `dask`, `address` and `timeout`.
    out : str or path-like, optional
        The output directory. By default nothing is written.
    replay : str, optional
        "method:n:c:replication", to run only that test.
    name : str
        The name of the experiment.
    config_dir : str or path-like, optional
        A directory with additional options and Python modules.

    Raises
    ------
    ValueError
        If a setting is invalid. The message names the key and the allowed values.

    See Also
    --------
    run_study : Runs a study.

    Examples
    --------
    >>> from kernstop import Study
    >>> study = Study(n=100, method="es", scenarios=[{"noise": ["gaussian", "t3"]}])
    >>> study.n
    [100]
    >>> list(study.get_scenario_labels())
    ['noise=gaussian', 'noise=t3']
    """

    kernel: Component = _declare_group("kernel", "test")
    iteration: Component = _declare_group("iteration", "test")
    signal: Component = _declare_group("signal", "data")
    noise: Component = _declare_group("noise", "data")
    x: Component = _declare_group("x", "data")
    covariates: Component = _declare_group("covariates", "data")
    response: Component = _declare_group("response", "data")
    method: dict[str, Component] = _declare_setting(
        tuple(DEFAULT_OPTIONS["method"]), "a list of at least one method", bool
    )
    n: list[int] = _declare_setting(
        tuple(range(100, 1001, 100)),
        f"a list of distinct whole numbers from 5 to {MAX_ROWS:,}",
        _require_distinct(lambda n: 5 <= n <= MAX_ROWS),
    )
    c: list[float] = _declare_setting(
        (0, 0.5, 0.8, 1, 1.2), "a list of distinct finite numbers", _require_distinct(math.isfinite)
    )
    noise_scale: float = _declare_setting(
        1.0,
        "a number from 1e-100 to 1e100, which multiplies the noise",
        lambda scale: 1e-100 <= scale <= 1e100,
        "data",
        allowed_in_scenarios=True,
    )
    replications: int = _declare_count(500, MAX_REPLICATIONS)
    seed: int = _declare_setting(0, "a whole number from 0", lambda seed: seed >= 0, "data")
    level: float = _declare_probability(0.05)
    strict_level: float = _declare_probability(0.01)
    step_size: float = _declare_setting(
        1.0,
        "in (0, 1], where gradient descent is stable, and at least 1e-6",
        lambda step: 1e-6 <= step <= 1,
        "test",
        allowed_in_scenarios=True,
    )
    calibration: str = _declare_choice("normal", CALIBRATIONS)
    n_resamples: int = _declare_count(99, MAX_RESAMPLES, "test")
    # The paper's model: f = 0 under the null, σ is known, and the kernel takes unscaled x.
    null_model: str = _declare_choice("zero", NULLS)
    sigma: float | str | None = _declare_setting(
        "auto",
        "a positive number, auto for the noise's declared scale, or null to estimate it",
        lambda sigma: sigma in (None, "auto") or 0 < sigma < math.inf,
        "test",
        allowed_in_scenarios=True,
    )
    scale: str = _declare_choice("none", SCALES)
    serial: bool | str = _declare_choice(False, ("auto", True, False))
    family: str = _declare_choice("gaussian", FAMILIES)
    adjustment: str = _declare_choice("linear", ("smooth", "linear"))
    scenarios: list[Any] = _declare_setting(
        (), "a list of grids, each of which varies some groups or keys"
    )
    x_axis: str | None = _declare_setting(
        None, "n, c or a swept key for the figure, or null to choose"
    )
    reference: str | None = _declare_setting(
        None, "the name of the method that paired differences compare with, or null"
    )
    math_labels: bool = _declare_setting(
        False, "true or false: whether $…$ in a label is mathematics"
    )
    solve: str | None = _declare_setting(
        None,
        "n or c, to find where power reaches target_power, or null",
        lambda key: key in (None, "n", "c"),
    )
    target_power: float = _declare_probability(0.8)
    check_size: bool | str = _declare_setting(
        False,
        "false, true to fail if a size is too large, or two_sided to fail also if one is too small",
        lambda mode: mode in (False, True, "two_sided"),
    )
    size_tolerance: float = _declare_setting(
        0.0,
        "a number in [0, 1): the distance from the level that check_size accepts",
        lambda tolerance: 0 <= tolerance < 1,
    )
    shard: str | None = _declare_setting(
        None, "i/k with 1 ≤ i ≤ k, to run that share of the replications, or null", _is_valid_shard
    )
    time_limit: float | None = _declare_setting(
        None,
        "the seconds that one method may take on one replication, up to 1e6, or null",
        lambda seconds: seconds is None or 0 < seconds <= 1e6,
    )
    n_jobs: int = _declare_setting(-1, "a number of processes, or -1 for all cores", bool)
    backend: Backend = _declare_setting(DEFAULT_OPTIONS["backend"], "a name, or a dict of its keys")
    out: str | None = _declare_setting(
        None, "the output directory, by default results/runs/<experiment>"
    )
    replay: str | None = _declare_setting(
        None, "method:n:c:replication, to run that one test alone"
    )

    name: str = "custom"  # of the experiment
    config_dir: Path | None = None  # a directory with the user's YAML and Python files

    def __post_init__(self) -> None:
        if self.config_dir is not None:
            object.__setattr__(self, "config_dir", Path(self.config_dir))
        catalogue = Catalogue(self.config_dir)
        for key in SETTINGS:
            object.__setattr__(self, key, _validate_setting(key, getattr(self, key), catalogue))
        if self.reference not in (None, *self.method):
            raise ConfigError(
                f"reference must be one of {', '.join(self.method)}, or null; "
                f"got {self.reference!r}"
            )
        for key in ("check_size", "solve"):
            if self.shard and getattr(self, key):
                raise ConfigError(
                    f"{key} needs all replications, so shard must be null; got {self.shard!r}"
                )

    def iterate_scenarios(self) -> Iterator[tuple[str, Scenario]]:
        """Iterate over the scenarios.

        Yields
        ------
        name : str
            The scenario's name in tables. It is empty if the study has no `scenarios`.
        settings : dict
            The value of each setting that affects the data or the tests. `noise` includes
            `noise_scale`, and `sigma` is a number or None.
        """
        base = {key: getattr(self, key) for key, setting in SETTINGS.items() if setting.role}
        for name, values in self._scenario_values.items():
            self.get_methods(name)  # validates the scenario's method parameters
            yield name, apply_noise_scale(_apply_scenario(base, values))

    def get_methods(self, scenario_name: str) -> dict[str, Component]:
        """Return the methods, with one scenario's `method.NAME.KEY` values applied.

        Parameters
        ----------
        scenario_name : str
            A name from `iterate_scenarios`.

        Returns
        -------
        dict
            By method name. A method that the scenario does not vary is the object in `method`.
        """
        methods = dict(self.method)
        for key, value in self._scenario_values[scenario_name].items():
            group, _, method_path = key.partition(".")
            if group != "method":
                continue
            name, _, path = method_path.partition(".")
            if name not in methods or not path:
                raise ConfigError(
                    f"scenarios: {key}: write method.NAME.KEY, for one of {', '.join(methods)}"
                )
            methods[name] = _vary_parameter(methods[name], key, path, value)
        return methods

    def describe_sigma_mismatches(self) -> dict[str, str]:
        """Describe each scenario in which `sigma` is not the noise's standard deviation.

        A noise whose deviation is not known in closed form is simulated at the least `n`, so its
        module must be importable.

        Returns
        -------
        dict
            A sentence by scenario name, for only those scenarios.
        """
        sentences = {
            name: describe_sigma_mismatch(settings, min(self.n))
            for name, settings in self.iterate_scenarios()
        }
        return {name: sentence for name, sentence in sentences.items() if sentence}

    def get_swept_values(self) -> dict[str, dict[str, Any]]:
        """Return the swept values of each scenario.

        Returns
        -------
        dict
            By scenario name. It is empty unless `scenarios` is one grid that varies a number.
        """
        if len(self.scenarios) != 1 or not any(map(is_numeric_key, self.scenarios[0])):
            return {}
        return {
            name: {k: v.name if isinstance(v, Component) else v for k, v in values.items()}
            for name, values in self._scenario_values.items()
        }

    def get_scenario_labels(self) -> dict[str, str]:
        """Return the label of each scenario in figures.

        Returns
        -------
        dict
            By scenario name.
        """
        return format_scenario_labels(self._scenario_values, self.method)

    def to_config(self) -> dict[str, Any]:
        """Return the settings as built-in types.

        Returns
        -------
        dict
            The content of a run's config.yaml.
        """
        settings = {key: _serialize(getattr(self, key), key == "scenarios") for key in SETTINGS}
        return {"experiment": self.name, **settings}

    @cached_property
    def _scenario_values(self) -> dict[str, Scenario]:
        """The values that each scenario sets, by scenario name."""
        scenarios = (
            dict(zip(grid, values, strict=True))
            for grid in self.scenarios or [{}]
            for values in itertools.product(*map(convert_to_list, grid.values()))
        )
        by_name: dict[str, Scenario] = {}
        for values in scenarios:
            name = format_scenario_name(values)
            if by_name.setdefault(name, values) != values:
                raise ConfigError(
                    "scenarios must have distinct names, which ignore case and type; "
                    f"got {by_name[name]} and {values}"
                )
        return by_name


SETTINGS: dict[str, Setting] = {f.name: f.metadata["setting"] for f in fields(Study) if f.metadata}
KEYS = ("experiment", *SETTINGS)
_TYPES: dict[str, Any] = {f.name: f.type for f in fields(Study)}
COMPONENT_GROUPS = tuple(key for key in SETTINGS if _TYPES[key] is Component)


def validate_keys(keys: Iterable[str], allowed_keys: Container[str]) -> None:
    """Raise a `ConfigError` for the first of `keys` that is not in `allowed_keys`."""
    for key in keys:
        if key not in allowed_keys:
            raise ConfigError(f"unknown key {key!r}; the keys are {', '.join(KEYS)}")


def _is_parameter(key: Any) -> bool:
    """Return whether `key` names a component's parameter, as `kernel.bandwidth` does."""
    group, _, path = str(key).partition(".")
    return bool(path) and group in (*COMPONENT_GROUPS, "method")


def _apply_scenario(base: Scenario, values: Scenario) -> Scenario:
    settings = base | {key: value for key, value in values.items() if key in base}
    for key in filter(_is_parameter, values):
        group, _, path = key.partition(".")
        if group != "method":
            settings[group] = _vary_parameter(settings[group], key, path, values[key])
    return settings


def _vary_parameter(component: Component, key: str, path: str, value: Any) -> Component:
    """Return `component` with `value` at `path`, which a scenario sets as `key`."""
    with wrap_config_errors(f"scenarios: {key}"):
        if path == "label" and key.startswith("method."):
            raise ValueError(f"a method has one label in all scenarios; got {value!r}")
        # `replace_parameter` has its own error for a Python object.
        if not component.pickled and not component.has_parameter(path):
            raise ValueError(
                f"{key.partition('.')[0]} {component.name} has no {path}"
                " in its YAML file or dict; list a default there"
            )
        return component.replace_parameter(path, value)


def _validate_setting(key: str, value: Any, catalogue: Catalogue) -> Any:
    """Return `value` converted to the type that `Study` declares, or raise a `ConfigError`."""
    if key in COMPONENT_GROUPS:
        return resolve_component(key, value, catalogue)
    if key == "scenarios":
        return _validate_grids(value, catalogue)
    if key == "backend":
        return _validate_backend(value, catalogue)
    with suppress(TypeError):
        value = resolve_methods(value, catalogue) if key == "method" else _cast(value, _TYPES[key])
        if SETTINGS[key].is_valid(value):
            return value
    raise ConfigError(f"{key} must be {SETTINGS[key].help}; got {value!r}")


def _cast(value: Any, annotation: Any) -> Any:
    """Convert `value` to the type `annotation` without loss, or raise a `TypeError`."""
    if get_origin(annotation) is list:
        return [_cast(item, *get_args(annotation)) for item in convert_to_list(value)]
    types = get_args(annotation) or (annotation,)
    for number_type, abstract_type in ((int, Integral), (float, Real)):
        if number_type in types and isinstance(value, abstract_type) and type(value) is not bool:
            return number_type(value)  # type: ignore[call-overload]
    if isinstance(value, str | os.PathLike) and str in types:
        return str(value)
    if type(value) not in types:
        raise TypeError(
            f"the value must be {' or '.join(t.__name__ for t in types)}; got {value!r}"
        )
    return value


def _validate_backend(value: Any, catalogue: Catalogue) -> Backend:
    if isinstance(value, Backend):
        return value
    if isinstance(value, str):
        value = catalogue.load_option("backend", value)
    with wrap_config_errors("backend"):
        backend = Backend(
            **catalogue.load_option("backend", DEFAULT_OPTIONS["backend"]) | dict(value)
        )
    for option in fields(Backend):
        with wrap_config_errors(f"backend.{option.name}"):
            setattr(backend, option.name, _cast(getattr(backend, option.name), option.type))
    return backend


def _validate_grids(value: Any, catalogue: Catalogue) -> list[dict[str, Any]]:
    allowed = [key for key, setting in SETTINGS.items() if setting.allowed_in_scenarios]
    registries: dict[str, dict[str, Component]] = defaultdict(dict)

    def validate_option(key: str, option: Any) -> Any:
        if _is_parameter(key):
            return option.tolist() if hasattr(option, "tolist") else option
        option = _validate_setting(key, option, catalogue)
        return register_component(option, registries[key]) if key in COMPONENT_GROUPS else option

    def validate_options(key: str, options: Any) -> Any:
        if not isinstance(options, list | tuple | range) and not getattr(options, "shape", None):
            return validate_option(key, options)
        if not convert_to_list(options):
            raise ConfigError(f"scenarios: {key} must have at least one value; got {options!r}")
        return [validate_option(key, option) for option in convert_to_list(options)]

    grids = [] if value is None else convert_to_list(value)
    for grid in grids:
        if not isinstance(grid, Mapping) or not all(k in allowed or _is_parameter(k) for k in grid):
            raise ConfigError(
                f"scenarios may set only {', '.join(allowed)} "
                f"and parameters such as kernel.bandwidth or method.es.bootstraps; got {grid!r}"
            )
    return [{key: validate_options(key, grid[key]) for key in grid} for grid in grids]


def _serialize(value: Any, include_names: bool) -> Any:
    if isinstance(value, Component):
        name = {"_name_": value.name} if include_names else {}
        return name | _serialize(value.spec, include_names=False)
    if isinstance(value, dict):
        return {key: _serialize(item, include_names) for key, item in value.items()}
    if isinstance(value, list):
        return [_serialize(item, include_names) for item in value]
    return asdict(value) if isinstance(value, Backend) else value
