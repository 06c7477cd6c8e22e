"""The public interface for stopping rules, which map the path of one response to a step."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from kernstop.inference.arrays import Array, Streams, make_read_only
from kernstop.inference.implicit_resamples import Responses
from kernstop.inference.method.descent import Descent
from kernstop.inference.method.holdout import Refits, draw_fold_counts
from kernstop.inference.method.single_stop import SingleStop
from kernstop.inference.outcome import Stops, StopSelector
from kernstop.inference.spectral_model import SpectralModel


@dataclass(frozen=True, eq=False)
class DescentPath:
    """The path of the iteration on one response, as passed to `StoppingRule.stop`.

    Here y is the null model's residual, in units of σ.

    Attributes
    ----------
    steps, times : ndarray of shape (n_steps,)
        A grid of steps t, and their times η, which grow by a factor of about √2.
    eigenvalues, z : ndarray of shape (r,)
        The kernel matrix's μ in decreasing order, and the projections of y on its eigenvectors.
    filters : ndarray of shape (n_steps, r)
        The filter g at each step, so that the fit has the coefficients ``filters * z``.
    residual_norms : ndarray of shape (n_steps,)
        ‖y − f_t‖ at each step.
    n, residual_dof : int
        The number of rows, and the residual degrees of freedom of the null model.
    sigma : float
        The known σ by which y was divided, or 1 if σ was estimated.

    Raises
    ------
    ValueError
        If a rule with ``reads_response = False`` reads an attribute that depends on y.

    Examples
    --------
    >>> from kernstop import kernel_test
    >>> class FixedTime(StoppingRule):
    ...     def stop(self, path):
    ...         return path.least(lambda p: p.times > 50)
    >>> x, y = np.random.default_rng(0).random((2, 40))
    >>> int(kernel_test(x, y, method=FixedTime(step_size=0.5), calibration="normal").steps)
    101
    """

    steps: Array
    filters: Array
    n: int
    residual_dof: int
    sigma: float
    _descent: Descent
    _get_refits: Callable[[int], Refits]
    _response: tuple[Array, Array] | None

    @property
    def eigenvalues(self) -> Array:
        return make_read_only(self._descent.eigenvalues)

    @property
    def times(self) -> Array:
        return self._descent.compute_times(self.steps)

    def _get_response(self) -> tuple[Array, Array]:
        """Return y and z."""
        if self._response is None:
            raise ValueError("reads_response must be True for a rule that reads y; got False")
        return self._response

    @property
    def z(self) -> Array:
        return self._get_response()[1]

    @cached_property
    def residual_norms(self) -> Array:
        y, z = self._get_response()
        return np.sqrt(np.maximum(y @ y - self.filters * (2 - self.filters) @ z**2, 0))

    @property
    def noise_variance(self) -> float:
        """The residual variance after regressing y on the leading residual_dof/4 eigenvectors."""
        y, z = self._get_response()
        leading = z[: self.residual_dof // 4]
        return float(y @ y - leading @ leading) / (self.residual_dof - len(leading))

    def held_out_errors(self, parts: int) -> Array:
        """Return the validation error of the iteration, refitted without the held-out rows.

        Parameters
        ----------
        parts : int
            A random 1/`parts` of the rows or groups is held out.

        Returns
        -------
        ndarray of shape (n_steps,)
            The mean squared error on the held-out rows, at each step of the grid.
        """
        y, z = self._get_response()
        refits = self._get_refits(parts)
        held_out = y[refits.held_out_mask[0]]
        (losses,) = refits.compute_losses(*refits.compute_scores(y[None], z[None]))
        return (losses + held_out @ held_out) / len(held_out)

    def first(self, is_met: ArrayLike) -> float:
        """Return the first step of the grid at which a condition holds.

        Parameters
        ----------
        is_met : array_like of bool, of shape (n_steps,)
            The condition at each of `steps`.

        Returns
        -------
        float
            That step, or the last step if the condition never holds.
        """
        indices = np.flatnonzero(is_met)
        return float(self.steps[indices[0] if len(indices) else -1])

    def least(self, is_met: Callable[[DescentPath], Array]) -> float:
        """Return the first integer step at which a monotone condition holds, on or off the grid.

        Parameters
        ----------
        is_met : callable
            Takes a copy of this path with other `steps`, and returns a boolean for each.

        Returns
        -------
        float
            That step, or the last step if the condition never holds.
        """

        def evaluate_condition(steps: Array, _: Array) -> Array:
            filters = self._descent.compute_filters(steps[0])
            return is_met(replace(self, steps=steps[0], filters=filters))[None]

        return float(self._descent.find_first_step(is_met(self)[None], evaluate_condition)[0])


class StoppingRule(SingleStop):
    """Base class for a stopping rule. A subclass implements `stop`.

    The rule then works with every iteration and calibration. Set the class attribute
    ``reads_response = False`` if the stop does not depend on y, which allows calibration 'exact'.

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
        If a parameter is outside its range or, during a test, `stop` returns no valid step.

    Examples
    --------
    >>> from kernstop import kernel_test
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(100)
    >>> y = np.sin(6 * x) + rng.normal(size=100)
    >>> class FiveDegrees(StoppingRule):
    ...     def stop(self, path):
    ...         return path.first(path.filters.sum(axis=1) >= 5)
    >>> kernel_test(x, y, method=FiveDegrees(), n_resamples=39, rng=0).pvalue
    0.025
    """

    @abstractmethod
    def stop(self, path: DescentPath) -> float:
        """Return the step at which to test.

        Parameters
        ----------
        path : DescentPath
            The path of one response, or of one resample of it.

        Returns
        -------
        int or float
            An integer value from 1 to ``path.steps[-1]``.
        """

    def build_stop_selector(self, model: SpectralModel, streams: Streams) -> StopSelector:
        descent = self.build_descent(model)

        @cache
        def get_refits(parts: int) -> Refits:
            folds = draw_fold_counts(streams("holdout"), model.units.count, parts)
            counts = model.units.expand_to_rows(folds[:1])
            rank = len(descent.eigenvalues)
            return Refits(model.spectrum, counts, descent.compute_grid_filters, rank)

        steps = make_read_only(descent.grid)
        filters = make_read_only(descent.grid_filters)
        path = DescentPath(
            steps, filters, model.n, model.residual_dof, model.sigma, descent, get_refits, None
        )

        def select_stops(responses: Responses, z: Array) -> Stops:
            if not self.reads_response:
                return descent.make_stops(np.full(len(z), self._run_and_validate(path)))
            pairs = zip(map(make_read_only, responses), make_read_only(z), strict=True)
            stops = [self._run_and_validate(replace(path, _response=pair)) for pair in pairs]
            return descent.make_stops(np.array(stops))

        return select_stops

    def _run_and_validate(self, path: DescentPath) -> float:
        step = self.stop(path)
        is_number = isinstance(step, int | float | np.number) and not isinstance(step, bool)
        if not (is_number and 1 <= step <= path.steps[-1] and step % 1 == 0):
            raise ValueError(
                f"{type(self).__name__}.stop must return an integer step from 1 to "
                f"{path.steps[-1]:,.0f}, such as one of path.steps; got {step!r}"
            )
        return float(step)
