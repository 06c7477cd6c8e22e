"""The names of scenarios in tables, and their labels in figures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from kernstop.study.config.component import Component

_SERIAL_LABELS = {
    True: "declared a series",
    False: "declared independent",
    "auto": "series if evident",
}
_SIGMA_LABELS = {None: "σ estimated", "auto": "σ known"}
_LABEL_TEMPLATES = {
    "null_model": "{} null",
    "scale": "x scaled by {}",
    "sigma": "assumed σ = {}",
    "noise_scale": "noise scale {}",
    "step_size": "step size {}",
}


def is_numeric_key(key: str) -> bool:
    """Return whether a scenario's `key` is a parameter or a numeric setting."""
    return "." in key or key in ("step_size", "sigma", "noise_scale")


def format_scenario_name(values: Mapping[str, Any]) -> str:
    """Format the `values` that a scenario sets as `key=value key=value`."""
    return " ".join(
        f"{key}={value.name if isinstance(value, Component) else str(value).lower()}"
        for key, value in values.items()
    )


def format_scenario_labels(
    scenarios: Mapping[str, Mapping[str, Any]], methods: Mapping[str, Component]
) -> dict[str, str]:
    """Map each scenario's name to its label, or to the name itself if the label is ambiguous."""
    labels = {
        name: "; ".join(_format_label(key, value, methods) for key, value in values.items())
        for name, values in scenarios.items()
    }
    counts = Counter(labels.values())
    return {name: label if counts[label] == 1 else name for name, label in labels.items()}


def _format_label(key: str, value: Any, methods: Mapping[str, Component]) -> str:
    if isinstance(value, Component):
        return str(value.spec.get("label") or f"{key} {value.name}")
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    if "." in key:
        owner, _, path = key.partition(".")
        if owner == "method":
            name, _, path = path.partition(".")
            owner = f"{methods[name].label if name in methods else name},"
        return f"{owner} {path.replace('_', ' ')} = {text}"
    if key == "sigma" and value in _SIGMA_LABELS:
        return _SIGMA_LABELS[value]
    if key == "serial":
        return _SERIAL_LABELS[value]
    return _LABEL_TEMPLATES.get(key, "{} " + key).format(text)
