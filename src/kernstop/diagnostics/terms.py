"""The terms of a model, and their encoding as covariates, which is independent of contrasts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kernstop.data.columns import Variable, to_variable
from kernstop.data.encoding import encode_numeric
from kernstop.inference.arrays import MAX_ELEMENTS, Array
from kernstop.inference.dataset import Covariate
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.null.adjustment import build_indicators, build_linear_columns
from kernstop.inference.null.design import MAX_TERMS

# The dtype kinds of variables that can be tested: booleans, integers, floats, durations and dates.
NUMERIC_KINDS = "biufmM"
# The terms span an intercept if regressing a column of ones on them leaves no larger residual.
INTERCEPT_TOLERANCE = 1e-6
# A column is replaced by its residual on the earlier ones if that has less than this fraction of
# its norm. The null fit works with Gram matrices, and drops directions below about 3e-7.
NEAR_COLLINEARITY_TOLERANCE = 1e-3
# A residual below this fraction of a column's norm is rounding error, with a margin of 500 ulps.
EXACT_COLLINEARITY_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Factor:
    """One evaluated expression of a formula, such as ``log(x)`` or ``C(g)``.

    Attributes
    ----------
    name : str
    values : pandas.DataFrame
        Numeric columns or, if `is_categorical`, one column of labels.
    is_categorical : bool
    variable_names : tuple of str
        All variables on which it depends.
    numeric_variables : dict of str to ndarray
        The values of those that it uses other than as categories.
    """

    name: str
    values: pd.DataFrame
    is_categorical: bool
    variable_names: tuple[str, ...]
    numeric_variables: dict[str, Array]

    def take(self, rows: Array) -> Factor:
        """Return the factor on the rows at the positions `rows`."""
        values = self.values.iloc[rows]
        variables = {name: column[rows] for name, column in self.numeric_variables.items()}
        names = self.variable_names
        if not self.is_categorical and any(pd.isna(column).any() for column in variables.values()):
            # The factor imputes missing values, so only its own columns can be tested.
            named_columns = dict(_split_columns(self.name, values))
            names = tuple(named_columns)
            variables |= named_columns
        return replace(self, values=values, variable_names=names, numeric_variables=variables)


# A product of factors. The empty product is the intercept.
type Term = tuple[Factor, ...]


def build_factor(
    name: str, values: pd.DataFrame, is_categorical: bool, variables: dict[str, Any]
) -> Factor:
    """Select which of `variables`, each a Series or a DataFrame, represent the factor in tests.

    A numeric factor without numeric variables is represented by its own columns.
    """
    columns = dict(item for entry in variables.items() for item in _split_columns(*entry))
    numeric = {key: array for key, array in columns.items() if array.dtype.kind in NUMERIC_KINDS}
    if is_categorical:
        # A variable with one level per value is saturated.
        level_count = values.iloc[:, 0].nunique()
        numeric = {k: v for k, v in numeric.items() if pd.Series(v).nunique() > level_count}
    elif not numeric:
        columns = numeric = dict(_split_columns(name, values))
    return Factor(name, values, is_categorical, tuple(columns), numeric)


def _split_columns(name: str, values: Any) -> Iterator[tuple[str, Array]]:
    """Yield the name and the values of each column of a Series or a DataFrame."""
    frame = pd.DataFrame(values)
    for label, column in frame.items():
        yield name if frame.shape[1] == 1 else f"{name}[{label}]", to_variable(column, name).values


def encode_levels(factors: list[Factor], n: int) -> Array:
    """Return the codes of the level combinations of `factors`, in order of first appearance."""
    codes = np.zeros(n, np.intp)
    for factor in factors:
        codes = pd.factorize(codes * n + pd.factorize(factor.values.iloc[:, 0])[0])[0]
    return codes


def encode_terms(terms: list[Term], n: int) -> list[Covariate]:
    """Return covariates that span the design matrix of `terms`, whatever its contrasts."""
    factor_sets = {frozenset(factor.name for factor in term) for term in terms}
    numeric_names = {name for term in terms for factor in term for name in factor.numeric_variables}
    covariates = []
    for term in terms:
        name = ":".join(factor.name for factor in term) or "Intercept"
        variable_names = tuple(dict.fromkeys(v for factor in term for v in factor.variable_names))
        numeric = [factor for factor in term if not factor.is_categorical]
        codes = encode_levels([factor for factor in term if factor.is_categorical], n)
        # Curves interpolate the terms of a numeric variable, so those need explicit columns.
        if not numeric and codes.max() > 1 and numeric_names.isdisjoint(variable_names):
            covariates.append(Covariate(name, codes, "categorical"))
            continue
        has_margin = frozenset(factor.name for factor in numeric) in factor_sets
        columns = _build_product_columns(name, numeric, codes, has_margin)
        for index, values in enumerate(columns):
            label = name if len(columns) == 1 else f"{name}[{index}]"
            covariates.append(Covariate(label, values, "linear", variable_names))
    return _precondition_columns(covariates, n)


def _precondition_columns(covariates: list[Covariate], n: int) -> list[Covariate]:
    """Orthogonalise nearly collinear columns of the same variables, such as powers of a year.

    This is Gram-Schmidt with reorthogonalisation, so the span is unchanged.
    """
    indices_by_variables = defaultdict(list)
    for index, covariate in enumerate(covariates):
        if covariate.variable_names and covariate.kind == "linear":
            indices_by_variables[covariate.variable_names].append(index)
    blocks = [indices for indices in indices_by_variables.values() if len(indices) > 1]
    if not blocks:
        return covariates
    # `has_intercept` would also accept powers of a year, which only approximate a constant.
    has_constant = any(
        c.kind == "categorical" or (c.values[0] and not np.ptp(c.values)) for c in covariates
    )
    intercept = np.full((int(has_constant), n), n**-0.5)
    preconditioned = list(covariates)
    for indices in blocks:
        basis = np.concatenate([intercept, np.empty((len(indices), n))])
        rank = len(intercept)
        for index in indices:
            values = covariates[index].values
            scale = np.abs(values).max() or 1.0
            residuals = values / scale
            norm = np.linalg.norm(residuals)
            for _ in range(2):
                residuals = residuals - basis[:rank] @ residuals @ basis[:rank]
            residual_norm = np.linalg.norm(residuals)
            if residual_norm <= EXACT_COLLINEARITY_TOLERANCE * norm:
                continue
            basis[rank] = residuals / residual_norm
            if residual_norm < NEAR_COLLINEARITY_TOLERANCE * norm:
                preconditioned[index] = covariates[index]._replace(values=residuals)
            rank += 1
    return preconditioned


def _build_product_columns(
    name: str, numeric: list[Factor], codes: Array, has_margin: bool
) -> Array:
    """Return the products of the `numeric` factors and the indicators of `codes`, as rows.

    `has_margin` says that the model also has the product of `numeric` alone.
    """
    n = len(codes)
    level_count = int(codes.max()) + 1
    if level_count > min(MAX_TERMS, MAX_ELEMENTS // n):
        raise ValueError(
            f"the term {name} must have at most {min(MAX_TERMS, MAX_ELEMENTS // n):,} levels, "
            f"because it depends on a numeric variable; got {level_count:,}"
        )
    columns = build_indicators(codes).astype(float)
    if has_margin and level_count > 1:
        # Centring leaves the average effect to the margin, whichever level is omitted.
        columns = columns[1:] - columns[1:].mean(axis=1, keepdims=True)
    for factor in numeric:
        values = [
            encode_numeric(Variable(factor.name, column.to_numpy()), "term", n)
            for _, column in factor.values.items()
        ]
        columns = (columns[:, None] * np.array(values)).reshape(-1, n)
    return columns


def has_intercept(covariates: list[Covariate], n: int) -> bool:
    """Return whether `covariates` span the constant."""
    if any(covariate.kind == "categorical" for covariate in covariates):
        return True
    basis = orthonormalise(build_linear_columns(tuple(covariates), n))
    return bool(np.abs(project_off(basis, np.ones(n))).max() < INTERCEPT_TOLERANCE)
