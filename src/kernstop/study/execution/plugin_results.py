"""The optional arguments that a plug-in method requests, and the parsing of its return value."""

import dataclasses
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.study.config.component import get_signature, is_unset

_OPTIONAL_ARGUMENTS = ("f", "covariates", "groups", "time", "offset", "weights", "null_model")
# A parameter with one of these names keeps its own default, unless that is None.
_INHERITED_SETTINGS = ("sigma", "kernel", "n_resamples")


def get_requested_arguments(method: Any) -> list[str]:
    """Return the optional arguments that follow x, y and rng and that the user has not bound."""
    bound_names = getattr(method, "keywords", ())
    return [
        name
        for name, parameter in list(get_signature(method).parameters.items())[3:]
        if name not in bound_names
        and (name in _OPTIONAL_ARGUMENTS or (name in _INHERITED_SETTINGS and is_unset(parameter)))
    ]


def parse_result(result: Any, true_mean: Array | None) -> dict[str, float]:
    """Return the scalar fields of `result`, and `mse` if `fitted` and `true_mean` are set."""
    fields = _get_fields(result)
    if "pvalue" not in fields:
        raise ValueError(f"the method returned no pvalue, only {', '.join(map(str, fields))}")
    if np.asarray(fields["pvalue"]).dtype == bool:
        raise ValueError("the method returned True or False, which is not a p-value")
    scalars = {str(name): float(value) for name, value in fields.items() if _is_scalar(value)}
    fitted = fields.get("fitted")
    if fitted is not None and true_mean is not None:
        if np.shape(fitted) != true_mean.shape:
            raise ValueError(f"fitted must have shape {true_mean.shape}; got {np.shape(fitted)}")
        scalars["mse"] = float(np.mean((np.asarray(fitted) - true_mean) ** 2))
    return scalars | {"pvalue": float(fields["pvalue"])}


def _is_scalar(value: Any) -> bool:
    return isinstance(value[()] if isinstance(value, np.ndarray) else value, Real | np.bool_)


def _get_fields(result: Any) -> dict[Any, Any]:
    if isinstance(result, Mapping):
        return dict(result)
    if not hasattr(result, "pvalue"):
        return {"pvalue": result}
    names = getattr(result, "_fields", ())
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)]
    return {name: getattr(result, name) for name in ("pvalue", *names) if not name.startswith("_")}
