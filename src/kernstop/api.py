"""`kernel_test`, the entry point that validates its arguments and runs the analysis."""

from typing import Any

import numpy as np

from kernstop.analysis import run_analysis
from kernstop.data.columns import check_alignment, extract_variables, is_sparse
from kernstop.data.encoding import decode_date_variable
from kernstop.data.frames import build_dataset
from kernstop.inference.kernel.kernels import KernelLike, resolve_kernel
from kernstop.inference.method.adaptive import Adaptive
from kernstop.inference.method.base import Method
from kernstop.inference.method.fixed_steps import FixedSteps
from kernstop.inference.method.path_rules import Discrepancy, EstimationES, Holdout, TheoryES
from kernstop.inference.method.rules import ES, CVRidge, ESSameStep
from kernstop.inference.null.polynomials import NULLS, HypothesisText
from kernstop.inference.settings import Settings, check_choice
from kernstop.results.multiple import KernelTestResults
from kernstop.results.single import KernelTestResult

BUILT_IN_METHODS = (
    Adaptive(),
    ES(),
    ESSameStep(),
    CVRidge(),
    TheoryES(),
    EstimationES(),
    FixedSteps(),
    Discrepancy(),
    Holdout(),
)
METHODS = {method.name: method for method in BUILT_IN_METHODS}
PARALLEL_CURVES_TEXT = HypothesisText(
    "follows parallel curves in {x} for every {by}",
    "follows curves in {x} whose shape differs by {by}",
)


def kernel_test(
    x: Any,
    y: Any,
    *,
    null: str = "constant",
    covariates: Any = None,
    linear_covariates: Any = None,
    family: str = "auto",
    offset: Any = None,
    weights: Any = None,
    freq_weights: Any = None,
    groups: Any = None,
    time: Any = None,
    by: Any = None,
    serial: bool | str = "auto",
    method: str | Method = "adaptive",
    kernel: KernelLike = "sobolev",
    scale: str = "rank",
    calibration: str = "resample",
    sigma: float | None = None,
    n_resamples: int = 999,
    screen_size: int | None = None,
    rng: np.random.Generator | int | None = None,
) -> KernelTestResult | KernelTestResults:
    """Test whether the mean of y departs from a null model in x.

    The null model is fitted, and kernel gradient descent is run on its residuals. The statistic
    is the standardised squared norm of the early-stopped fit [1]_.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, d)
        One to ten columns of numbers or dates.
    y : array_like, shape (n,) or (n, m)
        The response, or a table of responses that are tested separately. The table may be a
        SciPy sparse array.
    null : {'constant', 'zero', 'linear', 'quadratic'}
        The mean of y under the null hypothesis, as a function of x.
    covariates : array_like, shape (n,) or (n, p), optional
        Further terms of the null model. Numbers and dates, including ISO 8601 text, enter as
        splines; other text and categoricals as categories.
    linear_covariates : array_like, shape (n,) or (n, p), optional
        The same, except that numbers enter as straight lines.
    family : {'auto', 'gaussian', 'binomial', 'poisson'}
        The last two put the null model on the logit and the log scale. 'auto' is 'binomial' for a
        two-valued y, unless the null is 'zero'. 'poisson' allows overdispersion.
    offset : array_like, shape (n,), optional
        A known term of the null model, on that scale: the log of an exposure, for example.
    weights : array_like, shape (n,), optional
        Precision weights or, for a binomial proportion, the numbers of trials.
    freq_weights : array_like, shape (n,), optional
        The number of individuals that each row stands for. The result is that of the repeated rows.
    groups : array_like, shape (n,), optional
        Cluster labels. Rows of one group may be correlated in any way.
    time : array_like, shape (n,), optional
        Declares the rows a series in this order. A pandas date index does so too.
    by : array_like, shape (n,), optional
        Labels of 2 to 12 groups. The null is then that their curves differ only in level.
    serial : {'auto', True, False}
        Whether the rows are a series, along `time` or else along x. 'auto' follows the rule in
        docs/your-data.md.
    method : str or method object, such as ES(bootstraps=20) or a StoppingRule
        'adaptive' combines all steps of gradient descent. 'es', 'es_same_step', 'cv_ridge',
        'theory_es', 'estimation_es', 'fixed_es', 'discrepancy' and 'holdout' select one step.
    kernel : {'sobolev', 'periodic_sobolev', 'gaussian'}, kernel object or callable
        The objects are Sobolev, PeriodicSobolev, Gaussian and Joint.
        A callable gets a column `a` and a row `b` and returns the matrix of k(a, b).
    scale : {'rank', 'range', 'none'}
        The transformation of each column of x before the kernel is applied. The null model always
        uses the untransformed x.
    calibration : {'resample', 'permutation', 'exact', 'normal'}
        'permutation' assumes independent rows with equal variance, and reaches smaller p-values.
        'exact' needs Gaussian noise and a stopping rule that does not depend on y, such as
        'theory_es' or 'fixed_es'. 'normal' is the paper's approximation.
    sigma : float, optional
        The noise's standard deviation, if known; with `weights`, that of a row of mean weight.
        'adaptive' is scale invariant and ignores it.
    n_resamples : int
        The maximum number of resamples. Resampling stops early if p is large [2]_.
    screen_size : int, optional
        If y is one batch of a larger screen, the total number of responses. It sets the early
        stopping of the resampling, so that each p-value equals that of a single call.
    rng : numpy.random.Generator or int, optional
        The source of the resamples and folds. Fix it to repeat a p-value.

    Returns
    -------
    KernelTestResult or KernelTestResults
        The latter if y is a table, with one result for each column.

    Raises
    ------
    ValueError
        If an option is invalid, the data have missing values or unequal lengths, or a single
        response is untestable. In a table, such a response has a NaN p-value instead.

    References
    ----------
    .. [1] M. Liu and G. Cheng (2018). Early stopping for nonparametric testing. Advances in Neural
       Information Processing Systems 31.
    .. [2] J. Besag and P. Clifford (1991). Sequential Monte Carlo p-values. Biometrika 78, 301-304.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(size=200)
    >>> y = x + np.sin(4 * np.pi * x) + rng.normal(size=200)
    >>> kernel_test(x, y, null="linear", rng=rng).pvalue < 0.001
    True
    """
    if not isinstance(method, Method):
        check_choice("method", method, METHODS)
        method = METHODS[method]
    arguments = {
        "x": x,
        "y": y,
        "covariates": covariates,
        "linear_covariates": linear_covariates,
        "offset": offset,
        "weights": weights,
        "freq_weights": freq_weights,
        "groups": groups,
        "time": time,
        "by": by,
    }
    check_alignment(**arguments)
    x_columns = [decode_date_variable(column, "x") for column in extract_variables(x, "x")[0]]
    y_columns, is_table = (None, y.ndim == 2) if is_sparse(y) else extract_variables(y, "y")
    settings = Settings(
        kernel=resolve_kernel(kernel),
        null=null,
        scale=scale,
        serial=serial,
        calibration=calibration,
        sigma=sigma,
        n_resamples=n_resamples,
        family=family,
        response_count=1 if screen_size is None else screen_size,
    )
    data = build_dataset(x_columns, y_columns, arguments, null, scale)
    original_x = {column.name: column.values.copy() for column in x_columns}
    hypothesis_text = NULLS[null].hypothesis_text if by is None else PARALLEL_CURVES_TEXT
    results = run_analysis(data, settings, method, rng, original_x, hypothesis_text)
    if is_table:
        return KernelTestResults(tuple(results))
    if results[0].untestable:
        raise ValueError(results[0].summary())
    return results[0]
