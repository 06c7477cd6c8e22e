"""`StatisticDesign`: what a statistic may know about one data set, apart from its residuals."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernstop.inference.arrays import Array, make_read_only
from kernstop.inference.dataset import Dataset
from kernstop.inference.kernel.kernels import Joint, KernelLike, resolve_kernel
from kernstop.inference.kernel.user_defined import UserKernel
from kernstop.inference.null.model import NullModel
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.settings import check_choice


@dataclass(frozen=True, eq=False, repr=False)
class StatisticDesign:
    """The read-only design of one data set, which a `Statistic` receives with the residuals.

    Rows that the null model fits exactly are omitted. With precision weights, the residuals,
    `basis` and `signal` are multiplied by `sqrt_weights`, so that the errors have equal variance.

    Attributes
    ----------
    x : ndarray of shape (n,) or (n, d)
        The predictor, unscaled and in the order of the rows.
    null_model : str
        "zero", "constant", "linear" or "quadratic".
    basis : ndarray of shape (n, n_terms)
        Orthonormal columns that span the null model, including its covariates.
    sqrt_weights : ndarray of shape (n,)
        The square roots of the precision weights, or ones.
    groups : ndarray of shape (n,) or None
        Cluster codes from 0.
    prepared : object
        The return value of `Statistic.prepare`.

    Examples
    --------
    >>> from kernstop import Statistic
    >>> design = Statistic(lambda r, d: r @ r).build_design(np.arange(8.0), null_model="linear")
    >>> design.n, design.residual_df
    (8, 6)
    """

    x: Array
    null_model: str
    basis: Array
    sqrt_weights: Array
    groups: Array | None
    prepared: Any = None
    # The optional inputs that the statistic declared, by property name.
    _inputs: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"StatisticDesign(n={self.n}, null_model={self.null_model!r})"

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.x)

    @property
    def residual_df(self) -> int:
        """The residual degrees of freedom: n minus the number of terms of the null model."""
        return self.n - self.basis.shape[1]

    @property
    def sigma(self) -> float | None:
        """The errors' standard deviation, or None if it is unknown. Requires `uses_sigma`."""
        return self._get_input("sigma", "uses_sigma")

    @property
    def kernel(self) -> Callable[[Array, Array], Array]:
        """The study's kernel k(a, b). Requires `uses_kernel`."""
        return self._get_input("kernel", "uses_kernel")

    @property
    def signal(self) -> Array:
        """The true signal at c = 1, of shape (n,). Requires `uses_signal`."""
        return self._get_input("signal", "uses_signal")

    @property
    def strength(self) -> float:
        """The true c. Requires `uses_signal`, and is not available in `prepare`."""
        return self._get_input("strength", "uses_signal")

    def project_off(self, values: Array) -> Array:
        """Return the least-squares residuals of `values` on `basis`.

        Parameters
        ----------
        values : ndarray of shape (n,) or (m, n)
            Regressors must be multiplied by `sqrt_weights` first.

        Returns
        -------
        ndarray
            A new array of the same shape.
        """
        return values - (values @ self.basis) @ self.basis.T

    def _get_input(self, name: str, flag: str) -> Any:
        if name not in self._inputs:
            suffix = ", and is not available in prepare" if name == "strength" else ""
            raise AttributeError(f"design.{name} requires a Statistic with {flag} = True{suffix}")
        return self._inputs[name]


class LinearNull:
    """The weighted least-squares null model of one data set, which all statistics share."""

    def __init__(self, data: Dataset, null_model: str) -> None:
        check_choice("null_model", null_model, NULLS)
        self.model = NullModel.build(data, NULLS[null_model], absorb=False)
        data = self.model.data
        self.design = StatisticDesign(
            x=make_read_only(data.x[0] if len(data.x) == 1 else data.x.T),
            null_model=null_model,
            basis=make_read_only(self.model.design.basis.T),
            sqrt_weights=make_read_only(
                np.ones(data.n) if data.weights is None else np.sqrt(data.weights)
            ),
            groups=None if data.groups is None else make_read_only(data.groups),
        )

    def transform_rows(self, values: Array) -> Array:
        """Select the design's rows from `values`, of shape (..., n_input_rows), and weight them."""
        return self.model.select_rows(values) * self.design.sqrt_weights

    def compute_residuals(self, responses: Array) -> Array:
        """Return the weighted residuals of `responses`, of shape (m, n_input_rows)."""
        values = self.model.select_rows(responses)
        if self.model.data.offset is not None:
            values = values - self.model.data.offset
        if self.model.polynomial.has_intercept:
            values = values - values[:, :1]  # preserves precision if the mean is large
        return self.design.project_off(values * self.design.sqrt_weights)


def get_kernel_function(kernel: KernelLike) -> Callable[[Array, Array], Array]:
    """Return the function k(a, b) of a kernel's name, object or function."""
    resolved = resolve_kernel(kernel)
    function = resolved.function if isinstance(resolved, Joint | UserKernel) else resolved
    if not callable(function):
        raise ValueError(f"kernel must be callable as k(a, b); got {kernel!r}")
    return function
