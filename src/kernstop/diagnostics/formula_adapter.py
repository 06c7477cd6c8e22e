"""The adapter for a formula with data. formulaic parses it, and supplies the transforms."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy import formulaic
lazy from formulaic.transforms import TRANSFORMS

from kernstop.data.columns import to_variable
from kernstop.data.dates import decode_iso_texts
from kernstop.diagnostics.expressions import find_column_names, resolve_variables
from kernstop.diagnostics.specification import ModelSpecification, to_pandas_frame
from kernstop.diagnostics.terms import NUMERIC_KINDS, Factor, Term, build_factor
from kernstop.inference.arrays import Array
from kernstop.inference.null.fixed_effects import MAX_INDICATOR_LEVELS

DESCRIPTION = "a formula"
# The members of formulaic's TRANSFORMS that are used without a call.
MODULE_NAMES = frozenset({"np", "contr"})
RANDOM_EFFECT = re.compile(r"(?:^|[+~])\s*\([^()|]*\|+\s*([^()|]+?)\s*\)")


def is_supported(model: Any) -> bool:
    return isinstance(model, str)


def formula_columns(formula: str) -> list[str]:
    """Return the column names that `formula` requires, before any data are available."""
    names = (
        name
        for side in _parse_formula(formula)
        for term in side
        for factor in term.factors
        for name in find_column_names(_get_expression(factor), MODULE_NAMES)
    )
    return list(dict.fromkeys(names))


def build_specification(model: str, data: Any, family: str, context: Any) -> ModelSpecification:
    """Evaluate the formula `model` on `data`, dropping rows with missing values."""
    left, right = _parse_formula(model)
    if data is None:
        raise ValueError("data must be a table if model is a formula; got None")
    frame = _decode_date_terms(to_pandas_frame(data), right)
    responses = [factor for term in evaluate_terms(left, frame, context) for factor in term]
    terms = evaluate_terms(right, frame, context)
    is_complete = np.ones(len(frame), bool)
    for factor in (*responses, *(factor for term in terms for factor in term)):
        is_complete &= factor.values.notna().all(axis=1).to_numpy()
        if not is_complete.any():
            raise ValueError(f"{factor.name} is missing on every row that {model!r} could use")
    rows = np.flatnonzero(is_complete)
    y = _encode_response([factor.take(rows) for factor in responses], model)
    terms = [tuple(factor.take(rows) for factor in term) for term in terms]
    return ModelSpecification(y, terms, family, frame, rows)


def evaluate_terms(parsed_terms: Iterable[Any], frame: pd.DataFrame, context: Any) -> list[Term]:
    """Evaluate formulaic's `parsed_terms` on all rows of `frame`, without encoding categories."""
    namespace = ChainMap(dict(context or {}), TRANSFORMS)
    factors: dict[str, Factor] = {}
    terms = []
    for term in parsed_terms:
        variable_factors = [f for f in term.factors if f.eval_method.value != "literal"]
        for factor in variable_factors:
            if factor.expr not in factors:
                try:
                    factors[factor.expr] = _evaluate_factor(factor, frame, namespace)
                except Exception as error:  # The expression is arbitrary code.
                    raise ValueError(f"cannot evaluate the term {factor.expr}: {error}") from error
        terms.append(tuple(factors[factor.expr] for factor in variable_factors))
    return terms


def _parse_formula(formula: str) -> tuple[list[Any], list[Any]]:
    """Return formulaic's terms on the left and on the right of `formula`."""
    try:
        parsed: Any = formulaic.Formula(formula)
        sides = list(parsed.lhs), list(parsed.rhs)
        if all(hasattr(term, "factors") for side in sides for term in side):
            return sides
        raise TypeError
    except AttributeError, TypeError:
        reason = "write it as y ~ x + z"
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0]  # The other lines have terminal colour codes.
    if random_effect := RANDOM_EFFECT.search(formula):
        reason = (
            "random effects are unsupported; remove the term, and pass "
            f"groups={random_effect[1]!r} (--groups {random_effect[1]})"
        )
    raise ValueError(f"cannot parse the formula {formula!r}: {reason}")


def _decode_date_terms(frame: pd.DataFrame, parsed_terms: list[Any]) -> pd.DataFrame:
    """Return `frame` with dates in place of the ISO 8601 text that a term uses by bare name."""
    names = {
        f.expr for term in parsed_terms for f in term.factors if f.eval_method.value == "lookup"
    }
    dates = {}
    for name in frame.columns.drop_duplicates(keep=False).intersection(list(names)):
        variable = to_variable(frame[name], name)
        if variable.values.dtype.kind == "O" and not variable.has_categorical_dtype:
            values = decode_iso_texts(variable.values, repr(name))
            if values.dtype.kind == "M":
                dates[name] = values
    return frame.assign(**dates)


def _get_expression(factor: Any) -> str:
    return f"Q({factor.expr!r})" if factor.eval_method.value == "lookup" else factor.expr


def _evaluate_factor(factor: Any, frame: pd.DataFrame, namespace: Mapping[str, Any]) -> Factor:
    code, placeholders, variables = resolve_variables(_get_expression(factor), frame, namespace)
    if factor.eval_method.value == "lookup" and not variables:
        raise ValueError(f"the data have no column named {factor.expr!r}")
    operands = {
        placeholder: _to_operand(variables[name], keep_dates=f"{placeholder}.dt." in code)
        for name, placeholder in placeholders.items()
    }
    is_complete = np.ones(len(frame), bool)
    for name, values in variables.items():
        is_present = pd.DataFrame(values).notna().all(axis=1).to_numpy()
        if not is_present.any():
            raise ValueError(f"{name} has only missing values")
        is_complete &= is_present
    rows = np.arange(len(frame))
    result, values = None, pd.DataFrame()
    if not is_complete.all():
        with suppress(ValueError):
            result, values = _evaluate_code(code, {**namespace, **operands}, rows)
    if not values.notna().all(axis=1).any():
        # A transform such as center propagates one missing value to all rows, or rejects it.
        operands = {name: operand[is_complete] for name, operand in operands.items()}
        result, values = _evaluate_code(code, {**namespace, **operands}, rows[is_complete])
    metadata = getattr(result, "__formulaic_metadata__", None)
    has_contrasts = metadata is not None and metadata.kind.value == "categorical"
    has_labels = has_contrasts or any(dtype.kind not in NUMERIC_KINDS for dtype in values.dtypes)
    evaluated = build_factor(factor.expr, values.reindex(rows), has_labels, variables)
    if has_contrasts and (columns := _build_reduced_contrasts(result, values)) is not None:
        return replace(evaluated, values=columns.reindex(rows), is_categorical=False)
    return evaluated


def _to_operand(column: Any, *, keep_dates: bool) -> Any:
    """Convert a numeric column to a NumPy dtype, and times to days unless `keep_dates`."""
    if column.ndim == 2 or keep_dates:
        return column
    values = to_variable(column, "").values
    if values.dtype.kind not in NUMERIC_KINDS:
        return column
    operand = pd.Series(values, column.index)
    if values.dtype.kind == "M":
        operand -= operand.min()
    return operand / pd.Timedelta(days=1) if values.dtype.kind in "mM" else operand


def _evaluate_code(code: str, scope: dict[str, Any], rows: Array) -> tuple[Any, pd.DataFrame]:
    """Return the value of `code`, and its columns with the index `rows`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        result = eval(code, scope)
    values = pd.DataFrame(getattr(result, "__wrapped__", result))
    if len(values) != len(rows):
        raise ValueError(f"it has {len(values):,} rows, but the data have {len(rows):,}")
    return result, values.set_axis(rows)


def _build_reduced_contrasts(result: Any, labels: pd.DataFrame) -> pd.DataFrame | None:
    """Return the contrast columns of the `result` of C(...), or None if they span all levels."""
    level_count = labels.iloc[:, 0].nunique()
    if not 1 < level_count <= MAX_INDICATOR_LEVELS:
        return None
    design = formulaic.model_matrix("factor", labels[[]], context={"factor": result})
    if np.linalg.matrix_rank(design.drop_duplicates().to_numpy(float)) >= level_count:
        return None
    return pd.DataFrame(design).iloc[:, 1:]


def _encode_response(factors: list[Factor], formula: str) -> pd.Series:
    """Return the numeric response, or the indicator of the last of its two labels."""
    column_count = sum(factor.values.shape[1] for factor in factors)
    if column_count == 1:
        (factor,) = factors
        values = factor.values.iloc[:, 0]
        if not factor.is_categorical:
            return values.astype(float).rename(factor.name)
        codes, labels = pd.factorize(values, sort=True)
        if (column_count := len(labels)) == 2:
            return pd.Series(codes, dtype=float, name=f"{factor.name}[{labels[1]}]")
    raise ValueError(
        f"the response of {formula!r} must be one column of numbers or of two labels; "
        f"got {column_count} columns or labels"
    )
