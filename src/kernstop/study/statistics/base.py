"""`Statistic`: a test that defines only its statistic, and is given a null fit and calibration."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kernstop.inference.arrays import Array, make_read_only, make_streams
from kernstop.inference.dataset import Covariate, Dataset
from kernstop.inference.kernel.kernels import KernelLike
from kernstop.inference.settings import MAX_RESAMPLES, check_choice
from kernstop.inference.validation import check_positive
from kernstop.study.generators.design import validate_design
from kernstop.study.statistics import resampling
from kernstop.study.statistics.design import (
    LinearNull,
    StatisticDesign,
    get_kernel_function,
)

_CALIBRATION_DESCRIPTIONS = {
    "wild": "wild bootstrap",
    "bootstrap": "residual bootstrap",
    "permutation": "permutation",
    "gaussian": "Gaussian simulation",
    "reference": "reference distribution",
}
CALIBRATION_OPTIONS = ("calibration", "multipliers", "rescale_residuals")
_FLAGS = (
    *("vectorized", "scale_invariant", "rescale_residuals"),
    *("uses_sigma", "uses_kernel", "uses_signal"),
)


class StatisticResult(NamedTuple):
    """The observed statistic and its p-value."""

    statistic: float
    pvalue: float


class Statistic:
    """A test statistic of the null model's residuals, for which large values reject.

    Subclass it and define `compute`, or pass a function. A study fits its null model by weighted
    least squares and calibrates the statistic. Each keyword defaults to the class attribute of
    the same name, so a subclass may set it there, and need not call this constructor.

    Parameters
    ----------
    function : callable, optional
        `function(residuals, design)`, in place of `compute`.
    calibration : {"wild", "bootstrap", "permutation", "gaussian", "reference"}, default "wild"
        The wild bootstrap (by cluster, if there are groups), the residual bootstrap, permutation
        of the residuals, simulation of Gaussian errors, or the subclass's `compute_pvalues`.
        The null model is refitted to each resample.
    multipliers : {"rademacher", "mammen"}, default "rademacher"
        The distribution of the wild bootstrap's multipliers.
    rescale_residuals : bool, default True
        Whether both bootstraps divide the residuals by √(1 − leverage).
    vectorized : bool, default False
        Whether `compute` takes residuals of shape (m, n) and returns m values.
    scale_invariant : bool, default False
        Whether multiplying the residuals by a positive number leaves the statistic unchanged.
        If so, all signal strengths share one Gaussian simulation.
    uses_sigma, uses_kernel, uses_signal : bool, default False
        Whether the design provides `sigma`, `kernel`, and `signal` with `strength`.

    See Also
    --------
    StatisticDesign : The second argument of `compute`.

    References
    ----------
    Wu, C. F. J. (1986). Jackknife, bootstrap and other resampling methods in regression
    analysis. Annals of Statistics 14, 1261–1295.

    Freedman, D. and Lane, D. (1983). A nonstochastic interpretation of reported significance
    levels. Journal of Business and Economic Statistics 1, 292–298.

    Examples
    --------
    >>> def compute_cusum(residuals, design):
    ...     return np.abs(residuals[np.argsort(design.x)].cumsum()).max()
    >>> x = np.linspace(0, 1, 50)
    >>> Statistic(compute_cusum).test(x, np.sin(6 * x), n_resamples=99).pvalue
    0.01
    """

    function: Callable[[Array, StatisticDesign], Any] | None = None
    calibration: str = "wild"
    multipliers: str = "rademacher"
    rescale_residuals: bool = True
    vectorized: bool = False
    scale_invariant: bool = False
    uses_sigma: bool = False
    uses_kernel: bool = False
    uses_signal: bool = False
    reference_name: str = _CALIBRATION_DESCRIPTIONS["reference"]  # as reports describe it

    def __init__(
        self,
        function: Callable[[Array, StatisticDesign], Any] | None = None,
        *,
        calibration: str | None = None,
        multipliers: str | None = None,
        rescale_residuals: bool | None = None,
        vectorized: bool | None = None,
        scale_invariant: bool | None = None,
        uses_sigma: bool | None = None,
        uses_kernel: bool | None = None,
        uses_signal: bool | None = None,
    ) -> None:
        options = {
            "function": function,
            "calibration": calibration,
            "multipliers": multipliers,
            "rescale_residuals": rescale_residuals,
            "vectorized": vectorized,
            "scale_invariant": scale_invariant,
            "uses_sigma": uses_sigma,
            "uses_kernel": uses_kernel,
            "uses_signal": uses_signal,
        }
        vars(self).update({name: value for name, value in options.items() if value is not None})

    def prepare(self, design: StatisticDesign) -> Any:
        """Return what depends only on the design, such as a kernel matrix.

        It is called once per data set, and `compute` finds the value at `design.prepared`.
        Raise a ValueError to refuse a design: a study then stops before any replication.

        Parameters
        ----------
        design : StatisticDesign

        Returns
        -------
        object
        """
        return None

    def compute(self, residuals: Array, design: StatisticDesign) -> Any:
        """Return the statistic.

        Parameters
        ----------
        residuals : ndarray of shape (n,), or (m, n) if `vectorized`
            The null model's residuals, for the observed data or a resample. Read-only.
        design : StatisticDesign

        Returns
        -------
        float, or ndarray of shape (m,) if `vectorized`
        """
        if self.function is None:
            raise NotImplementedError("a Statistic must define compute or be given a function")
        return self.function(residuals, design)

    def compute_pvalues(self, statistics: Array, design: StatisticDesign) -> Array:
        """Return upper-tail probabilities. Define it to allow the calibration "reference".

        Parameters
        ----------
        statistics : ndarray of shape (m,)
        design : StatisticDesign

        Returns
        -------
        ndarray of shape (m,)
        """
        raise NotImplementedError("calibration 'reference' requires compute_pvalues")

    def draw_resampled_statistics(
        self, design: StatisticDesign, size: int, rng: np.random.Generator
    ) -> Callable[[Array], Array] | None:
        """Draw `size` resamples by a faster route than `compute` on each, if there is one.

        An override must have the null distribution of the current `calibration`, and return None
        for a calibration that it does not implement.

        Parameters
        ----------
        design : StatisticDesign
        size : int
        rng : numpy.random.Generator

        Returns
        -------
        callable or None
            A function from the observed residuals, of shape (n,), to `size` resampled statistics.
            None, the default, selects the generic resampling.
        """
        return None

    def describe_calibration(self) -> str:
        """Return the calibration in words, for reports.

        Returns
        -------
        str
        """
        if self.calibration == "reference":
            return self.reference_name
        description = _CALIBRATION_DESCRIPTIONS[self.calibration]
        if self.calibration == "wild":
            description += f" with {self.multipliers.capitalize()} multipliers"
        return description

    def build_design(
        self,
        x: ArrayLike,
        *,
        null_model: str = "constant",
        sigma: float | None = None,
        kernel: KernelLike = "sobolev",
        signal: ArrayLike | None = None,
        **columns: ArrayLike | None,
    ) -> StatisticDesign:
        """Return the prepared design that `compute` would receive, to call it directly.

        Parameters
        ----------
        x, null_model, sigma, kernel, signal, **columns
            As in `test`.

        Returns
        -------
        StatisticDesign
        """
        null = _build_null(x, null_model, columns)
        design = prepare_design(self, null, sigma, kernel, _validate_signal(signal, x))
        return _set_strength(design, 1.0) if self.uses_signal else design

    def test(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        null_model: str = "constant",
        sigma: float | None = None,
        kernel: KernelLike = "sobolev",
        signal: ArrayLike | None = None,
        n_resamples: int = 999,
        rng: np.random.Generator | int | None = None,
        **columns: ArrayLike | None,
    ) -> StatisticResult:
        """Test one data set, as a study would.

        Parameters
        ----------
        x : array_like of shape (n,) or (n, d)
        y : array_like of shape (n,)
        null_model : {"zero", "constant", "linear", "quadratic"}
        sigma, kernel, signal : optional
            For a statistic that uses them. `signal` has shape (n,), and its strength is 1.
        n_resamples : int
        rng : numpy.random.Generator, int or None
            The source of the resamples, or its seed. The default is a fixed stream that differs
            from that of any small seed, which may also have generated the data.
        **columns : array_like
            Any of `covariates`, which enter linearly, `weights`, `offset` and `groups`.

        Returns
        -------
        StatisticResult
            A named tuple of `statistic` and `pvalue`.
        """
        if not isinstance(n_resamples, int | np.integer) or not 1 <= n_resamples <= MAX_RESAMPLES:
            raise ValueError(
                f"n_resamples must be an integer from 1 to {MAX_RESAMPLES:,}; got {n_resamples!r}"
            )
        null = _build_null(x, null_model, columns)
        residuals = null.compute_residuals(_validate_column("y", y, x)[None])
        design = prepare_design(self, null, sigma, kernel, _validate_signal(signal, x))
        generator = make_streams()("method") if rng is None else np.random.default_rng(rng)
        statistics, pvalues = run_statistic(
            self, design, residuals, np.ones(1), int(n_resamples), generator
        )
        return StatisticResult(float(statistics[0]), float(pvalues[0]))


def check_statistic(statistic: Statistic) -> None:
    """Raise a ValueError if an option of `statistic` is invalid or a required method is absent."""
    check_choice("calibration", statistic.calibration, _CALIBRATION_DESCRIPTIONS)
    check_choice("multipliers", statistic.multipliers, resampling.MULTIPLIERS)
    for name in _FLAGS:
        check_choice(name, getattr(statistic, name), (True, False))
    cls = type(statistic)
    if cls.compute is Statistic.compute and not callable(statistic.function):
        raise ValueError(
            "function must be callable, unless a subclass defines compute(residuals, design); "
            f"got {statistic.function!r}"
        )
    if statistic.calibration == "reference" and cls.compute_pvalues is Statistic.compute_pvalues:
        raise ValueError(
            f"calibration must not be 'reference', because {cls.__name__} does not define "
            "compute_pvalues(statistics, design)"
        )


def replace_options(statistic: Statistic, options: dict[str, Any]) -> Statistic:
    """Return a copy of `statistic` with the keyword `options` of the base class's constructor."""
    for name in options:
        check_choice("a Statistic's option", name, ("calibration", "multipliers", *_FLAGS))
    updated = copy(statistic)
    vars(updated).update(options)
    return updated


def prepare_design(
    statistic: Statistic,
    null: LinearNull,
    sigma: float | None,
    kernel: KernelLike,
    signal: Array | None,
) -> StatisticDesign:
    """Return the design with the inputs that `statistic` declares and the result of `prepare`."""
    check_statistic(statistic)
    inputs: dict[str, Any] = {}
    if statistic.uses_sigma:
        if sigma is not None:
            check_positive("sigma", sigma)
        inputs["sigma"] = sigma
    if statistic.uses_kernel:
        inputs["kernel"] = get_kernel_function(kernel)
    if statistic.uses_signal:
        if signal is None:
            raise ValueError("signal must be an array for a statistic with uses_signal; got None")
        inputs["signal"] = make_read_only(null.transform_rows(signal))
    design = replace(null.design, _inputs=inputs)
    return replace(design, prepared=statistic.prepare(design))


def run_statistic(
    statistic: Statistic,
    design: StatisticDesign,
    residuals: Array,
    strengths: Array,
    n_resamples: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the statistic and p-value of each row of `residuals`, of shape (m, n).

    All rows share their random numbers, so that a row's result does not depend on the others.
    """
    if statistic.uses_signal:
        designs = [_set_strength(design, strength) for strength in strengths.tolist()]
        parts = [(each, row[None]) for each, row in zip(designs, residuals, strict=True)]
    else:
        designs = [design] * len(residuals)
        parts = [(design, residuals)]
    observed_parts = [(each, _evaluate(statistic, rows, each)) for each, rows in parts]
    observed = np.concatenate([values for _, values in observed_parts])
    if statistic.calibration == "reference":
        pvalues = [
            _validate_output("compute_pvalues", statistic.compute_pvalues(v.copy(), each), len(v))
            for each, v in observed_parts
        ]
        return observed, np.concatenate(pvalues)

    sigma = design.sigma if statistic.uses_sigma else None
    shares_null_distribution = (
        statistic.calibration == "gaussian"
        and (statistic.scale_invariant or sigma is not None)
        and not statistic.uses_signal
    )
    counts = np.zeros(len(residuals))
    for size in resampling.iterate_block_sizes(n_resamples, design.n):
        resample = _draw_resamples(statistic, design, size, rng, sigma)
        for row, each in enumerate(designs):
            if row == 0 or not shares_null_distribution:
                resampled = resample(residuals[row], each)
            counts[row] += resampling.count_exceedances(resampled, observed[row])
    return observed, (1 + counts) / (1 + n_resamples)


def _draw_resamples(
    statistic: Statistic,
    design: StatisticDesign,
    size: int,
    rng: np.random.Generator,
    sigma: float | None,
) -> Callable[[Array, StatisticDesign], Array]:
    """Return a function from one response's residuals and design to `size` resampled statistics."""
    if compute := statistic.draw_resampled_statistics(design, size, rng):
        return lambda residuals, _: _validate_output(
            "draw_resampled_statistics", compute(make_read_only(residuals)), size
        )
    resample = _draw_resampler(statistic, design, size, rng, sigma)
    return lambda residuals, each: _evaluate(statistic, resample(residuals), each)


def _draw_resampler(
    statistic: Statistic,
    design: StatisticDesign,
    size: int,
    rng: np.random.Generator,
    sigma: float | None,
) -> resampling.Resampler:
    rescale = statistic.rescale_residuals
    match statistic.calibration:
        case "wild":
            return resampling.draw_wild_resampler(design, size, rng, statistic.multipliers, rescale)
        case "bootstrap":
            return resampling.draw_bootstrap_resampler(design, size, rng, rescale)
        case "permutation":
            return resampling.draw_permutation_resampler(design, size, rng)
        case _:
            return resampling.draw_gaussian_resampler(design, size, rng, sigma)


def _set_strength(design: StatisticDesign, strength: float) -> StatisticDesign:
    return replace(design, _inputs=design._inputs | {"strength": strength})


def _evaluate(statistic: Statistic, residuals: Array, design: StatisticDesign) -> Array:
    """Return the statistic of each row of `residuals`, of shape (m, n)."""
    residuals = make_read_only(residuals)
    if statistic.vectorized:
        output = statistic.compute(residuals, design)
    else:
        output = [statistic.compute(row, design) for row in residuals]
    return _validate_output("compute", output, len(residuals))


def _validate_output(method_name: str, output: Any, count: int) -> Array:
    values = np.asarray(output)
    if values.shape != (count,) or values.dtype.kind not in "fiu":
        raise ValueError(
            f"{method_name} must return one real number per response; got shape {values.shape} "
            f"and dtype {values.dtype} for {count} responses"
        )
    if np.isnan(values).any():
        raise ValueError(f"{method_name} must return a number; got NaN")
    return values.astype(float)


def _validate_column(name: str, values: Any, x: Any) -> Array:
    column = np.asarray(values, float)
    if column.shape != (len(x),):
        raise ValueError(f"{name} must have shape ({len(x)},); got {column.shape}")
    if not np.isfinite(column).all():
        raise ValueError(f"{name} must be finite; got NaN or infinite values")
    return column


def _validate_signal(signal: ArrayLike | None, x: ArrayLike) -> Array | None:
    return None if signal is None else _validate_column("signal", signal, x)


def _build_null(x: Any, null_model: str, columns: dict[str, Any]) -> LinearNull:
    for name in columns:
        check_choice("a column's keyword", name, ("covariates", "weights", "offset", "groups"))
    columns = {name: values for name, values in columns.items() if values is not None}
    rows = validate_design({"x": x} | columns, len(x))
    covariates = np.empty((0, 0)) if rows.covariates is None else np.atleast_2d(rows.covariates.T)
    data = Dataset(
        np.atleast_2d(rows.x.T),
        None,
        covariates=tuple(Covariate(f"z{j}", z, "linear") for j, z in enumerate(covariates)),
        groups=rows.groups,
        weights=rows.weights,
        offset=rows.offset,
    )
    return LinearNull(data, null_model)
