"""The adapter for statsmodels regressions, fitted from a formula or from a design matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kernstop.diagnostics.expressions import resolve_variables
from kernstop.diagnostics.formula_adapter import evaluate_terms
from kernstop.diagnostics.specification import ModelSpecification, to_pandas_frame
from kernstop.diagnostics.terms import Factor, Term, build_factor
from kernstop.diagnostics.verification import CHANGED_DATA_MESSAGE, verify_fit, verify_terms
from kernstop.inference.arrays import Array
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.null.splines import build_spline_basis

FAMILY_BY_CLASS = {"OLS": "gaussian", "WLS": "gaussian", "Logit": "binomial", "Poisson": "poisson"}
CANONICAL_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}
DESCRIPTION = f"a statsmodels {', '.join(FAMILY_BY_CLASS)} or GLM result"
# A column of a design matrix counts as a transformation of an earlier one if a spline in that one
# leaves less than this share of its variance. Both values are heuristic.
MAX_UNEXPLAINED_VARIANCE = 1e-4
MAX_SPLINE_TERMS = 12
# statsmodels stores any keyword as an attribute, but each class applies only these offsets.
OFFSETS_BY_CLASS = {
    "Logit": ("offset",),
    "Poisson": ("offset", "exposure"),
    "GLM": ("offset", "exposure"),
}
INDEPENDENT_COVARIANCE_TYPES = frozenset(
    {"nonrobust", "fixed scale", "fixed_scale", "eim", "hc0", "hc1", "hc2", "hc3"}
)


def is_supported(model: Any) -> bool:
    model_class = type(getattr(model, "model", model))
    is_statsmodels = model_class.__module__.startswith("statsmodels.")
    return is_statsmodels and model_class.__name__ in (*FAMILY_BY_CLASS, "GLM")


def build_specification(model: Any, data: Any, family: str, context: Any) -> ModelSpecification:
    """Describe `model`, which is a statsmodels result or an unfitted model."""
    if data is not None:
        raise ValueError("data must be None for a fitted model; pass groups or time as columns")
    result = model
    model = getattr(result, "model", result)
    model_family = FAMILY_BY_CLASS.get(type(model).__name__) or _get_glm_family(model)
    if family not in ("auto", model_family):
        raise ValueError(f"family must be 'auto' or the model's {model_family!r}; got {family!r}")
    _check_estimator(model, result)
    names = model.endog_names
    y = pd.Series(model.endog, name=names if isinstance(names, str) else names[0])
    design = pd.DataFrame(model.exog, columns=list(map(str, model.exog_names)))

    labels = model.data.row_labels
    dropped_indices = getattr(model.data, "missing_row_idx", [])
    row_count = len(y) + len(dropped_indices)
    row_indices = np.delete(np.arange(row_count), dropped_indices)
    has_formula = getattr(model.data, "frame", None) is not None
    if not has_formula:
        frame = design.set_axis(row_indices).reindex(range(row_count))
        if labels is not None:
            # The labels of dropped rows are unknown, so those rows repeat a neighbour's.
            frame.index = labels[np.searchsorted(row_indices, frame.index).clip(max=len(y) - 1)]
        terms = _infer_terms_from_values(design)
    else:
        frame = to_pandas_frame(model.data.frame)
        if len(frame) != row_count or not frame.index[row_indices].equals(labels):
            if not frame.index.is_unique or not labels.isin(frame.index).all():
                raise ValueError("the model's rows cannot be found in its data; fit it again")
            row_indices = frame.index.get_indexer(labels)
        terms = _rebuild_terms(model.data.model_spec, frame, context)
        terms = [tuple(factor.take(row_indices) for factor in term) for term in terms]
    columns = design.to_numpy(float).T
    basis = verify_terms(terms, columns)
    if has_formula and len(basis) > _compute_rank(columns):
        terms = _restrict_terms(terms, model.data.model_spec, design)
        basis = verify_terms(terms, columns)
    arguments = _extract_arguments(model, result)
    spec = ModelSpecification(y, terms, model_family, frame, row_indices, arguments)
    spec.assumes_independence = result is not model and not arguments.keys() & {"groups", "time"}
    if result is not model:
        verify_fit(spec, basis, np.asarray(result.predict(), float))
    return spec


def _check_estimator(model: Any, result: Any) -> None:
    """Reject a fit that has no data, or that does not maximise the plain likelihood."""
    if model.endog is None or model.exog is None:
        raise ValueError("model must have its data; got a fit after remove_data(). Fit it again")
    result_class = type(result).__name__
    if result_class.startswith(("Regularized", "L1")) or getattr(result, "regularized", False):
        raise ValueError(
            "model must be unpenalised; got a result of fit_regularized (lasso, ridge or elastic "
            "net). To check the form of its terms, pass the result of fit"
        )
    if hasattr(result, "constraints"):
        raise ValueError(
            "model must be unconstrained; got a result of fit_constrained. Express the "
            "constraints through the terms and the offset"
        )


def _get_glm_family(model: Any) -> str:
    family = type(model.family).__name__
    link = type(model.family.link).__name__
    if CANONICAL_LINKS.get(family.lower()) != link.lower():
        supported = ", ".join(map(" with ".join, CANONICAL_LINKS.items()))
        raise ValueError(
            f"a GLM must be one of {supported}; got the {family} family with the {link} link"
        )
    return family.lower()


def _extract_arguments(model: Any, result: Any) -> dict[str, Array]:
    """Return the offset, weights, groups and time that the fit defines."""
    ones = np.ones(len(model.endog))
    arguments: dict[str, Any] = {}
    class_name = type(model).__name__
    for name in OFFSETS_BY_CLASS.get(class_name, ()):  # The exposure is stored as its log.
        if getattr(model, name, None) is not None:
            arguments["offset"] = arguments.get("offset", 0) + getattr(model, name) * ones
    weights = model.weights if class_name == "WLS" else 1
    if class_name == "GLM":
        weights = model.var_weights * model.n_trials
        if np.any(model.freq_weights != 1):
            arguments["freq_weights"] = model.freq_weights * ones
    if np.any(weights != 1):
        arguments["weights"] = weights * ones
    return arguments | _extract_dependence(result, len(ones))


def _extract_dependence(result: Any, n: int) -> dict[str, Array]:
    """Return the groups or the time that the fit's covariance type declares."""
    covariance_type = getattr(result, "cov_type", "nonrobust")
    match covariance_type.lower():
        case name if name in INDEPENDENT_COVARIANCE_TYPES:
            return {}
        case "cluster" | "cluster-crv3" | "cluster-jk":
            return {"groups": np.asarray(result.cov_kwds["groups"])}
        case "hac":
            return {"time": np.arange(n)}
        case "hac-groupsum" | "nw-groupsum":
            return {"time": np.asarray(result.cov_kwds["time"])}
        case "hac-panel" | "nw-panel":
            if result.cov_kwds.get("groups") is not None:
                return {"groups": np.asarray(result.cov_kwds["groups"])}
            # As in statsmodels, a new unit starts wherever the time decreases.
            time = np.asarray(result.cov_kwds["time"])
            return {"groups": np.cumulative_sum(time[1:] < time[:-1], include_initial=True)}
    raise ValueError(
        "the model's cov_type must be nonrobust, HC0 to HC3, or a cluster or HAC type; "
        f"got {covariance_type!r}"
    )


def _rebuild_terms(model_spec: Any, frame: pd.DataFrame, context: Any) -> list[Term]:
    """Evaluate the terms of patsy's or formulaic's `model_spec` on all rows of `frame`."""
    if not hasattr(model_spec, "factor_infos"):
        return evaluate_terms(model_spec.formula, frame, context)
    return [
        tuple(_evaluate_patsy_factor(model_spec, term, factor, frame) for factor in term.factors)
        for term in model_spec.terms
    ]


def _compute_rank(columns: Array) -> int:
    """Return the rank of `columns` (p, n), whatever their units."""
    scales = np.abs(columns).max(axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(columns / np.where(scales > 0, scales, 1)))


def _restrict_terms(terms: list[Term], model_spec: Any, design: pd.DataFrame) -> list[Term]:
    """Replace each of `terms` by its columns in `design`, from which drop_cols removed some."""
    restricted: list[Term] = []
    for term, parsed_term in zip(terms, model_spec.terms, strict=True):
        column_names = model_spec.column_names[model_spec.term_slices[parsed_term]]
        columns = design[[name for name in column_names if name in design]]
        if columns.empty:
            continue
        name = ":".join(factor.name for factor in term)
        variable_names = tuple(dict.fromkeys(v for factor in term for v in factor.variable_names))
        variables = dict(item for factor in term for item in factor.numeric_variables.items())
        restricted.append(
            (Factor(name, columns, False, variable_names, variables),) if term else ()
        )
    return restricted


def _evaluate_patsy_factor(model_spec: Any, term: Any, factor: Any, frame: pd.DataFrame) -> Factor:
    info = model_spec.factor_infos[factor]
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            result = factor.eval(info.state, frame)
    except Exception as error:  # patsy is not a dependency, so its error class is not imported.
        raise ValueError(CHANGED_DATA_MESSAGE) from error
    # C(...) returns its labels in a wrapper.
    values = pd.DataFrame(result.data if hasattr(result, "contrast") else result)
    if len(values) != len(frame):
        raise ValueError(CHANGED_DATA_MESSAGE)
    variables = resolve_variables(factor.code, frame, info.state["eval_env"].namespace)[2]
    if info.type == "numerical":
        return build_factor(factor.code, values, False, variables)
    categorical = build_factor(factor.code, values, True, variables)
    for subterm in model_spec.term_codings[term]:
        contrasts = subterm.contrast_matrices.get(factor)
        if contrasts and contrasts.matrix.shape[1] < len(info.categories) - 1:
            # These contrasts do not span all levels, so they are numeric columns.
            columns = pd.DataFrame(contrasts.matrix, info.categories).reindex(values.iloc[:, 0])
            return replace(categorical, values=columns, is_categorical=False)
    return categorical


def _infer_terms_from_values(design: pd.DataFrame) -> list[Term]:
    """Treat each column of `design` as a variable, unless it transforms an earlier one."""
    spline_bases: dict[str, Array] = {}
    variables: dict[str, pd.Series] = {}
    terms: list[Term] = []
    for name, column in design.items():
        variables[name] = column
        values = column.to_numpy(float) - column.mean()
        variable = name
        for candidate, basis in spline_bases.items():
            residuals = project_off(basis, values)
            if residuals @ residuals < MAX_UNEXPLAINED_VARIANCE * values @ values:
                variable = candidate
                break
        if variable == name and column.nunique() > 2:
            term_count = min(MAX_SPLINE_TERMS, len(values) // 5)
            spline_bases[name] = orthonormalise(build_spline_basis(values, term_count))
        factor = build_factor(name, column.to_frame(), False, {variable: variables[variable]})
        terms.append((factor,))
    return terms
