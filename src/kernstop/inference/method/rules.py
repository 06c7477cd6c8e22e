"""The stopping rules of the paper's simulation study, vectorised over responses."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernstop.inference.arrays import Array, Streams
from kernstop.inference.filters import (
    MAX_PENALTY,
    MIN_PENALTY,
    build_penalty_grid,
    compute_null_deviation,
    compute_ridge_filter,
)
from kernstop.inference.implicit_resamples import Responses
from kernstop.inference.method.descent import Descent
from kernstop.inference.method.holdout import HeldOutSearch, draw_bootstrap_counts, draw_fold_counts
from kernstop.inference.method.single_stop import SingleStop
from kernstop.inference.outcome import Stops, StopSelector
from kernstop.inference.spectral_model import SpectralModel
from kernstop.inference.validation import check_integer, check_positive

# Heuristic: components with a smaller filter are omitted from that step's bootstrap fits.
_NEGLIGIBLE_FILTER = 1e-4


@dataclass(kw_only=True)
class OracleES(SingleStop):
    """The oracle rule (5.1): stop once the true signal's squared bias is below the null deviation.

    It needs the true signal, so it runs only in a study.

    Parameters
    ----------
    step_size : float, optional
        The step size α, from 1e-6 to 1. By default the study's, or 1.
    iteration : Iteration, optional
        By default the study's, or `ConstantSteps`.
    max_steps : int, optional
        The last step searched. By default the step whose time η is 2²⁶.

    Raises
    ------
    ValueError
        If a parameter is outside its range, or the rule is passed to `kernel_test`.

    References
    ----------
    Liu, M. and Cheng, G. (2018). Early stopping for nonparametric testing. NeurIPS 31.

    Examples
    --------
    >>> from kernstop import Study
    >>> Study(method=OracleES(step_size=0.5)).method["oracle_es"].build().step_size
    0.5
    """

    name = "oracle_es"
    uses_signal = True
    reads_response = False

    def build_stop_selector(self, model: SpectralModel, streams: Streams) -> StopSelector:
        descent = self.build_descent(model)

        def select_stops(signals: Responses, _: Array) -> Stops:
            assert isinstance(signals, np.ndarray)
            coefficients = model.spectrum.eigenvectors.project(signals)
            remainder = np.vecdot(signals, signals) - np.vecdot(coefficients, coefficients)
            return descent.make_stops(descent.find_bias_stop(coefficients, remainder.clip(0)))

        return select_stops

    def select_stops(
        self, select_stops: StopSelector, residuals: Array, z: Array, signals: Array | None
    ) -> Stops:
        if signals is None:
            raise ValueError("oracle_es needs the true signal, so it runs in simulations only")
        return select_stops(signals, z)


@dataclass(kw_only=True)
class ES(SingleStop):
    """Early stopping with a bootstrap pilot estimate: a variant of the paper's rule, `ESSameStep`.

    It applies the rule of `OracleES` to one pilot estimate of the signal: the bagged fit at the
    step with the smallest out-of-bag error.

    Parameters
    ----------
    bootstraps : int, default 10
        The number of bootstrap resamples of the rows or groups.
    step_size : float, optional
        The step size α, from 1e-6 to 1. By default the study's, or 1.
    iteration : Iteration, optional
        By default the study's, or `ConstantSteps`.
    max_steps : int, optional
        The last step searched. By default the step whose time η is 2²⁶.

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    References
    ----------
    Liu, M. and Cheng, G. (2018). Early stopping for nonparametric testing. NeurIPS 31.

    Breiman, L. (1996). Bagging predictors. Machine Learning 24, 123–140.

    Examples
    --------
    >>> from kernstop import kernel_test
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(100)
    >>> y = np.sin(6 * x) + rng.normal(size=100)
    >>> kernel_test(x, y, method=ES(), n_resamples=39, rng=0).pvalue
    0.025
    """

    bootstraps: int = 10

    name = "es"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("bootstraps", self.bootstraps, 1)

    def _get_search(
        self, model: SpectralModel, descent: Descent, streams: Streams
    ) -> HeldOutSearch:
        """Return the out-of-bag search, cached on `model` for rules with the same settings."""
        key = streams, self.bootstraps, descent.step_size, id(descent.iteration), self.max_steps
        if key not in model.refit_cache:
            counts = draw_bootstrap_counts(streams("bootstrap"), model.units.count, self.bootstraps)
            model.refit_cache[key] = HeldOutSearch(
                model.spectrum, model.units.expand_to_rows(counts), descent.compute_grid_filters
            )
        return model.refit_cache[key]

    def build_stop_selector(self, model: SpectralModel, streams: Streams) -> StopSelector:
        descent = self.build_descent(model)
        search = self._get_search(model, descent, streams)

        def select_stops(responses: Responses, z: Array) -> Stops:
            pilot = search.select_grid_points(responses, z).mean_fit
            return descent.make_stops(descent.find_bias_stop(pilot, np.zeros(len(z))))

        return select_stops


@dataclass(kw_only=True)
class ESSameStep(ES):
    """The paper's bootstrap stopping rule (Section 5).

    At each step t of the grid, it applies the rule of `OracleES` to the bagged fit at step t.

    Parameters
    ----------
    bootstraps : int, default 10
        The number of bootstrap resamples of the rows or groups.
    step_size : float, optional
        The step size α, from 1e-6 to 1. By default the study's, or 1.
    iteration : Iteration, optional
        By default the study's, or `ConstantSteps`.
    max_steps : int, optional
        The last step searched. By default the step whose time η is 2²⁶.

    Raises
    ------
    ValueError
        If a parameter is outside its range.

    References
    ----------
    Liu, M. and Cheng, G. (2018). Early stopping for nonparametric testing. NeurIPS 31.

    Examples
    --------
    >>> from kernstop import kernel_test
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(100)
    >>> y = np.sin(6 * x) + rng.normal(size=100)
    >>> kernel_test(x, y, method=ESSameStep(), n_resamples=39, rng=0).pvalue
    0.025
    """

    name = "es_same_step"

    def build_stop_selector(self, model: SpectralModel, streams: Streams) -> StopSelector:
        descent = self.build_descent(model)
        search = self._get_search(model, descent, streams)

        def select_stops(responses: Responses, z: Array) -> Stops:
            steps = np.full(len(z), descent.grid[-1])
            pending = np.arange(len(z))
            rank = 0
            for grid_index, g in enumerate(search.filters):
                if not rank or g[rank:].max(initial=0) > _NEGLIGIBLE_FILTER:
                    rank = next(r for r in search.ranks if (g[r:] <= _NEGLIGIBLE_FILTER).all())
                    refits = search.get_refits(rank)
                    training, _ = refits.compute_scores(responses, z)
                bagged_fit = refits.compute_mean_fit(training[:, pending], grid_index)
                is_met = bagged_fit**2 @ (1 - g[:rank]) ** 2 < compute_null_deviation(g)
                steps[pending[is_met]] = descent.grid[grid_index]
                pending = pending[~is_met]
                if not len(pending):
                    break
            return descent.make_stops(steps)

        return select_stops


@dataclass(kw_only=True)
class CVRidge(SingleStop):
    """Kernel ridge regression, with the penalty selected by k-fold cross-validation.

    Parameters
    ----------
    folds : int, default 10
        The number of folds, at least 2.
    min_penalty, max_penalty : float, default 2**-26 and 8
        The bounds of the grid, which halves from `max_penalty` and includes both.
        `min_penalty` must be at least 2⁻²⁶.

    Raises
    ------
    ValueError
        If a parameter is outside its range, or `max_steps` is set.

    References
    ----------
    Liu, M. and Cheng, G. (2018). Early stopping for nonparametric testing. NeurIPS 31.

    Examples
    --------
    >>> from kernstop import kernel_test
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(100)
    >>> y = np.sin(6 * x) + rng.normal(size=100)
    >>> kernel_test(x, y, method=CVRidge(folds=5), n_resamples=39, rng=0).pvalue
    0.025
    """

    folds: int = 10
    min_penalty: float = MIN_PENALTY
    max_penalty: float = MAX_PENALTY

    name = "cv_ridge"
    uses_descent = False

    def __post_init__(self) -> None:
        check_integer("folds", self.folds, 2)
        if self.max_steps is not None:
            raise ValueError(
                "max_steps must be None for cv_ridge, which takes no steps; got "
                f"{self.max_steps!r}. Set min_penalty to limit its search"
            )
        check_positive("min_penalty", self.min_penalty)
        check_positive("max_penalty", self.max_penalty)
        if not MIN_PENALTY <= self.min_penalty <= self.max_penalty:
            raise ValueError(
                f"min_penalty must be from 2**-26 (about {MIN_PENALTY:.1e}) to max_penalty "
                f"({self.max_penalty!r}); got {self.min_penalty!r}"
            )

    @property
    def penalties(self) -> Array:
        """The grid of penalties, in decreasing order."""
        return build_penalty_grid(self.min_penalty, self.max_penalty)

    def build_stop_selector(self, model: SpectralModel, streams: Streams) -> StopSelector:
        units = model.units
        penalties = self.penalties
        if units.count < self.folds:
            raise ValueError(
                f"too few {units.name}: n must be at least the {self.folds} folds of cv_ridge; "
                f"got {units.count}"
            )
        counts = units.expand_to_rows(draw_fold_counts(streams("folds"), units.count, self.folds))
        search = HeldOutSearch(
            model.spectrum, counts, partial(compute_ridge_filter, penalties=penalties)
        )

        def select_stops(responses: Responses, z: Array) -> Stops:
            best = search.select_grid_points(responses, z).grid_index
            return Stops(search.filters[best], 1 / penalties[best], best == len(penalties) - 1)

        return select_stops

    def build_grid(self, model: SpectralModel) -> tuple[Array, Array]:
        return 1 / self.penalties, compute_ridge_filter(model.spectrum.eigenvalues, self.penalties)
