"""Describes a study from its config, under the ADEMP headings of Morris, White and Crowther (2019).

Built-in components describe themselves, through their docstrings and source. A user's module is
never imported, so the description is also available for a loaded run.
"""

import ast
import inspect
import pkgutil
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from kernstop.inference.null.polynomials import NULLS
from kernstop.report.tables import list_calibrations
from kernstop.study.config.migration import migrate_targets
from kernstop.study.config.resolve import convert_to_list
from kernstop.study.generators import responses, signals, x_distributions

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

type Config = dict[str, Any]

_DATA_TERMS = {
    "signal": "Signal f",
    "x": "Design x",
    "noise": "Noise ε",
    "covariates": "Covariates",
    "response": "Response g",
}
_TEST_KEYS = ("calibration", "n_resamples", "family", "serial", "scale", "adjustment", "step_size")
# These substitutions turn a NumPy expression into mathematical notation.
_NOTATION = (
    (r"^rng\.uniform\((\w+), (\w+), n\)$", r"independent U(\1, \2)"),
    (r"^rng\.normal\(scale=(\w+), size=len\(x\)\)$", r"independent N(0, \1²)"),
    (r"^rng\.standard_normal\(n\)$", "independent N(0, 1)"),
    (r"^np\.empty\(\(len\(x\), 0\)\)$", "none"),
    (r"np\.pi", "π"),
    (r"np\.zeros\(len\(x\)\)", "0"),
    (r"np\.abs\(([^()]*)\)", r"|\1|"),
    (r"\(([^()]*)\)\.astype\(float\)", r"1{\1}"),
    (r"np\.", ""),
    (r" \*\* 2\b(?!\.)", "²"),
    (r" \* ", "·"),
    ("-", "−"),
)


class Section(NamedTuple):
    """One heading of the description, with its paragraphs and its (term, definition) items."""

    heading: str
    paragraphs: list[str]
    items: list[tuple[str, str]]


def describe_study(results: StudyResults) -> list[Section]:
    """Return the aims, data, hypothesis, methods and performance measures of `results`."""
    config = migrate_targets(results.config)
    return [
        _describe_aims(results),
        _describe_data(config),
        _describe_hypothesis(config),
        _describe_methods(config, results),
        _describe_measures(results),
    ]


def _describe_aims(results: StudyResults) -> Section:
    config = results.config
    is_run = {"size": 0 in config["c"], "power": any(config["c"])}
    measures = " and ".join(name for name in is_run if is_run[name])
    count = len(config["method"])
    text = f"To compare the {measures} of {count} tests"
    if count == 1:
        text = f"To estimate the {measures} of one test"
    if len(results.scenario_labels) > 1:
        text += f" in {len(results.scenario_labels)} scenarios"
    if config.get("solve"):
        text += f", and to find the {config['solve']} for {100 * results.target_power:g}% power"
    return Section("Aims", [f"{text}."], [])


def _describe_data(config: Config) -> Section:
    # The earliest release had no key `response`, and always added the noise.
    models = [_resolve_builtin(spec) for spec in _list_values(config, "response")]
    is_additive = all(model is responses.compute_additive_response for model in models)
    has_baseline = any(
        inspect.getmodule(_resolve_builtin(spec)) is not x_distributions
        for spec in _list_values(config, "x")
    )
    scales = _list_values(config, "noise_scale")
    is_scaled = any(scale != 1 for scale in scales)
    noise = "s·ε" if is_scaled else "ε"
    predictor = "b + c·f(x)" if has_baseline else "c·f(x)"
    is_plain = is_additive and not has_baseline
    text = f"Each data set has n rows with y = {predictor} + {noise}."
    if not is_plain:
        text = (
            f"Each data set has n rows with y = g(predictor, noise), where predictor = {predictor} "
            f"and noise = {noise}."
        )
    if has_baseline:
        text += " Here b is the baseline plus the offset that the design supplies, or else 0."
    if any(model and model is not responses.compute_additive_response for model in models):
        text += " A built-in discrete response is the quantile of its distribution at Φ(noise)."
    sampling = (
        f"There are {config['replications']:,} replications of each cell, from seed "
        f"{config['seed']}. All methods test the same data sets, and those at different c share "
        "their x and ε."
    )
    if config.get("solve"):
        sampling += f" The search simulates only some values of {config['solve']} for each method."
    components = (
        (term, _describe_component(spec, group, config))
        for group, term in _DATA_TERMS.items()
        if group != "response" or not is_plain
        for spec in _list_values(config, group)
    )
    items = list(dict.fromkeys(components))
    if is_scaled:
        items.append(("Noise scale s", _format_values(scales)))
    items += [("Sample size n", _format_values(config["n"]))]
    items += [("Signal strength c", _format_values(config["c"]))]
    for grid in config.get("scenarios") or ():
        factors = [f"{key} ∈ {{{_format_values(convert_to_list(grid[key]))}}}" for key in grid]
        items.append(("Scenarios", " × ".join(factors) or "the base settings"))
    return Section("Data-generating mechanisms", [text, sampling], items)


def _describe_hypothesis(config: Config) -> Section:
    items = []
    for name in _list_values(config, "null_model"):
        text = "a null model that is not built in"
        if name in NULLS:
            null, alternative = (part.format(x="x") for part in NULLS[name].hypothesis_text)
            text = f"H₀: y {null}. H₁: y {alternative}."
        items.append((f"null_model = {name}", text))
    text = "The target is a null hypothesis on the mean of y, given any covariates and offset."
    if any(family != "gaussian" for family in _list_values(config, "family")):
        text += " With a binomial or Poisson family, it holds on the scale of the link."
    return Section("Estimand: the null hypothesis", [text], items)


def _describe_methods(config: Config, results: StudyResults) -> Section:
    properties = config.get("method_properties")
    plugins = (properties or {}).get("plugins", ())
    items = []
    for name, spec in config["method"].items():
        text = _describe_component(spec, f"method.{name}", config)
        calibrations = list_calibrations(properties or {}, name)
        if calibrations:
            text += f" Calibration: {' or '.join(calibrations)}."
        elif name in plugins:
            text += " It computes its own p-value."
        items.append((results.labels[name], text))
    items += dict.fromkeys(
        (group.capitalize(), _describe_component(spec, group, config))
        for group in ("kernel", "iteration")
        for spec in _list_values(config, group)
    )
    settings = "; ".join(
        f"{key} = {_format_values(values, ' or ')}"
        for key in _TEST_KEYS
        if (values := _list_values(config, key))
    )
    items.append(("Settings", f"{settings}. Each applies only to the methods that use it."))
    paragraphs = [_describe_sigma(config, results), _describe_signal_access(config, results)]
    return Section("Methods", paragraphs, items)


def _describe_sigma(config: Config, results: StudyResults) -> str:
    sigmas = _list_values(config, "sigma")
    by_scenario = config.get("method_properties", {}).get("knowing_sigma")
    if not by_scenario:
        return (
            f"The study has sigma = {_format_values(sigmas, ' or ')}. "
            "This run did not record which methods were given it."
        )
    labels = []
    for name, label in results.labels.items():
        scenarios = [scenario for scenario, names in by_scenario.items() if name in names]
        if len(scenarios) == len(by_scenario):
            labels.append(label)
        elif scenarios:
            names = " | ".join(results.scenario_labels.get(each, each) for each in scenarios)
            labels.append(f"{label} (only in: {names})")
    if not labels:
        return "The study gives no method the noise's standard deviation σ."
    values = " or ".join(
        "the noise's declared scale" if sigma == "auto" else _format_value(sigma)
        for sigma in sigmas
        if sigma is not None
    )
    return f"Given the noise's standard deviation σ as known (σ = {values}): {'; '.join(labels)}."


def _describe_signal_access(config: Config, results: StudyResults) -> str:
    recorded = config.get("method_properties", {}).get("seeing_signal")
    targets = {name: _resolve_builtin(spec) for name, spec in config["method"].items()}
    labels = [
        results.labels[name]
        for name, target in targets.items()
        if name in (recorded or ()) or getattr(target, "uses_signal", False) is True
    ]
    sentences = []
    if labels:
        sentences.append(f"Given the true signal, as no real test is: {'; '.join(labels)}.")
    if recorded is None and not all(targets.values()):
        sentences.append("This run did not record whether a plug-in was given the true signal.")
    return " ".join(sentences) or "The study gives no method the true signal."


def _describe_measures(results: StudyResults) -> Section:
    config, summary = results.config, results.summary
    is_run = {"size at c = 0": 0 in config["c"], "power at c ≠ 0": any(config["c"])}
    meanings = " and the ".join(name for name in is_run if is_run[name])
    rate = (
        f"r = #{{p ≤ {config['level']:g}}} / R, over the R replications that did not fail. It is "
        f"reported as the {meanings}. Its Monte Carlo standard error is √(r(1 − r)/R)."
    )
    items = [("Rejection rate", rate)]
    if all(is_run.values()):
        text = "The rejection rate with a critical value set by the method's own null p-values."
        items.append(("Size-adjusted power", text))
    if len(results.differences):
        reference = config.get("reference")
        pairs = f"each method and {results.labels[reference]}" if reference else "two methods"
        text = f"The mean difference between the rejections of {pairs} on the same data sets."
        items.append(("Paired difference", text))
    if "mse" in summary and summary["mse"].notna().any():
        items.append(("mse", "The mean squared distance of a method's fit from the true mean."))
    return Section("Performance measures", [], items)


def _list_values(config: Config, key: str) -> list[Any]:
    """Return the distinct values that the setting `key` takes in any scenario."""
    values: list[Any] = []
    for grid in config.get("scenarios") or [{}]:
        source = grid if key in grid else config
        if key in source:
            values += source[key] if isinstance(source[key], list) else [source[key]]
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _resolve_builtin(spec: Any) -> Any:
    """Return the function or class of a component that is part of kernstop, or else None."""
    target = spec.get("_target_", "") if isinstance(spec, dict) else ""
    # Importing `__main__` would run the command.
    if not re.match(r"kernstop[.:]", target) or "__" in target:
        return None
    try:
        return pkgutil.resolve_name(target)
    except ImportError, AttributeError, ValueError:
        return None


def _describe_component(spec: Any, key: str, config: Config) -> str:
    """Return the label, definition and parameters of the component `spec` of the setting `key`."""
    if not isinstance(spec, dict):
        return f"{spec} (this run recorded only its name)."
    is_method = key.startswith("method.")
    target = _resolve_builtin(spec)
    label = None if is_method else spec.get("label") or spec.get("_name_")
    if target is not None:
        definition = _describe_builtin(target, is_generator=key in _DATA_TERMS)
    elif "_target_" in spec:
        definition = f"defined by {spec['_target_']}."
    else:
        definition = f"defined by the Python object {spec.get('object')}."
    parameters = []
    for name, value in (_get_defaults(target) | spec).items():
        if name not in ("label", "object") and not name.startswith("_"):
            values = _list_values(config | {f"{key}.{name}": [value]}, f"{key}.{name}")
            parameters.append(f"{name} = {_format_values(values, ' or ')}")
    text = f"{label}: {definition}" if label else definition
    return f"{text} Parameters: {', '.join(parameters)}." if parameters else text


def _get_defaults(target: Any) -> dict[str, Any]:
    """Return the numeric default arguments of `target`, if it is a function."""
    parameters = inspect.signature(target).parameters if inspect.isfunction(target) else {}
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return {name: value for name, value in defaults.items() if isinstance(value, int | float)}


def _describe_builtin(target: Any, is_generator: bool) -> str:
    """Return the docstring of `target`, and the formula of a signal or undocumented generator."""
    docstring = inspect.getdoc(target) or ""
    if not is_generator:
        docstring = docstring.partition("\n\n")[0]
    text = re.sub(r"^(Return|Draw) ", "", " ".join(docstring.split()).replace("`", ""))
    is_signal = inspect.getmodule(target) is signals
    expression = _get_return_expression(target) if is_signal or not text else None
    if not expression or "select_option" in expression:
        return text or f"{target.__name__}."
    for pattern, replacement in _NOTATION:
        expression = re.sub(pattern, replacement, expression)
    formula = f"f(x) = {expression}" if is_signal else expression
    return f"{formula}, {text}" if text else f"{formula}."


def _get_return_expression(function: Any) -> str | None:
    """Return the source of the expression, if the body of `function` is one return statement."""
    try:
        (definition,) = ast.parse(inspect.getsource(function)).body
    except OSError, TypeError, SyntaxError:
        return None
    match definition:
        case ast.FunctionDef(
            body=[ast.Return(value=ast.expr() as value)]
            | [ast.Expr(value=ast.Constant()), ast.Return(value=ast.expr() as value)]
        ):
            return ast.unparse(value)
    return None


def _format_values(values: Iterable[Any], separator: str = ", ") -> str:
    return separator.join(map(_format_value, values))


def _format_value(value: Any) -> str:
    if isinstance(value, dict) and "_name_" in value:
        return str(value["_name_"])
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.7g}" if isinstance(value, float) else str(value)
