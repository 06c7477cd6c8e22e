"""Runs the methods on a replication's data.

Within `execution`, only this module, `estimation` and `requirements` call the inference engine.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, Streams
from kernstop.inference.batch import Batch, run_batches
from kernstop.inference.dataset import Dataset
from kernstop.inference.fit import Fit
from kernstop.inference.kernel.kernels import resolve_kernel
from kernstop.inference.method.base import Method
from kernstop.inference.null.model import Untestable
from kernstop.inference.pipeline import Pipeline
from kernstop.inference.settings import Settings
from kernstop.study.config.component import Component
from kernstop.study.execution.estimation import (
    compute_mse,
    compute_spectral_mse,
    is_orthogonal_expansion,
)
from kernstop.study.execution.plugin_results import get_requested_arguments, parse_result
from kernstop.study.generators.design import Design
from kernstop.study.generators.responses import compute_additive_response
from kernstop.study.sampling import Sampler, stack_covariates
from kernstop.study.statistics.base import Statistic, prepare_design, run_statistic
from kernstop.study.statistics.design import LinearNull, StatisticDesign, get_kernel_function
from kernstop.study.storage.store import FIELDS, NULL_PVALUE, Extras
lazy from kernstop.study.config.settings import Scenario

TIMING_REPEATS = 5
_SINGLE_TIMING_SECONDS = 0.05  # A slower method is timed only once.


class Draw(NamedTuple):
    """One replication's data, and the caches that its methods share."""

    x: Array
    signal: Array  # at c = 1
    noise: Array
    design: Design
    data: Dataset  # with y at c = 0
    streams: Streams
    pipelines: dict[bool, Pipeline]  # by `Method.uses_whole_path`
    batches: dict[Any, list[Batch | Untestable]]  # the null fits of the latest responses
    projections: dict[Any, Array]  # of the signal, by spectral model
    responses: dict[float, Array]  # by c
    linear_nulls: dict[str, LinearNull]  # by `null_model`
    # By the id of the statistic, which the value references so that the id is not reused.
    statistic_designs: dict[int, tuple[Statistic, StatisticDesign]]


class Simulator(Sampler):
    """The generators of one scenario and the methods to run, which are addressed by index."""

    def __init__(self, settings: Scenario, methods: Sequence[Component]) -> None:
        super().__init__(settings)
        shared = {"step_size": settings["step_size"], "iteration": settings["iteration"].build()}
        built = (method.build(step_size=shared["step_size"]) for method in methods)
        self.methods = [m.inherit_settings(**shared) if isinstance(m, Method) else m for m in built]
        # Whether each method tests all strengths in one call.
        self.batched_mask = [isinstance(method, Method | Statistic) for method in self.methods]
        self.requested_arguments = [
            [] if is_batched else get_requested_arguments(method)
            for method, is_batched in zip(self.methods, self.batched_mask, strict=True)
        ]

    @cached_property
    def test_settings(self) -> Settings:
        keys = ("scale", "serial", "calibration", "sigma", "n_resamples", "family")
        return Settings(
            kernel=resolve_kernel(self.settings["kernel"].build()),
            null=self.settings["null_model"],
            **{key: self.settings[key] for key in keys},
        )

    def draw_replication(self, n: int, replication: int) -> Draw:
        """Return the data of `draw_sample`, with empty caches."""
        x, signal, noise, design, data, streams, y = self.draw_sample(n, replication)
        return Draw(x, signal, noise, design, data, streams, {}, {}, {}, {0.0: y}, {}, {})

    def run_method(self, method_index: int, draw: Draw, c: Array) -> Array:
        """Return one method's results, of shape (len(c), FIELDS)."""
        return self._test_responses(method_index, draw, c, self._get_responses(draw, c))[0]

    def measure_method(self, method_index: int, draw: Draw, c: Array) -> tuple[Array, Extras]:
        """Return the output of `run_method`, and extras such as `mse`, each of shape (len(c),)."""
        responses = self._get_responses(draw, c)
        values, extras = self._test_responses(method_index, draw, c, responses, with_mse=True)
        method = self.methods[method_index]
        is_batched = self.batched_mask[method_index]
        if method.uses_signal if is_batched else "f" in self.requested_arguments[method_index]:
            null_responses = self._get_responses(draw, np.zeros_like(c))
            null_values, _ = self._test_responses(method_index, draw, c, null_responses)
            extras[NULL_PVALUE] = null_values[:, 0]
        return values, extras

    def _get_responses(self, draw: Draw, c: Array) -> Array:
        for strength in c.tolist():
            if strength not in draw.responses:
                signal = strength * draw.signal
                draw.responses[strength] = self.compute_response(draw.design, signal, draw.noise)
        return np.array([draw.responses[strength] for strength in c.tolist()])

    def _test_responses(
        self, method_index: int, draw: Draw, c: Array, responses: Array, with_mse: bool = False
    ) -> tuple[Array, Extras]:
        """Test each row of `responses`. `c` gives the signal that a method may receive with it."""
        signals = c[:, None] * draw.signal
        values = np.full((len(c), len(FIELDS)), np.nan)
        extras: Extras = defaultdict(lambda: np.full(len(c), np.nan))
        method = self.methods[method_index]
        if isinstance(method, Method):
            # A response with complete separation under the null has no fit, and keeps p = 1.
            values[:, 0] = 1
            for fit in self.compute_fits(method, draw, responses, signals):
                rows = fit.response_indices
                values[rows] = np.array([getattr(fit.outcome, name) for name in FIELDS]).T
                if with_mse and self.mean_function:
                    extras["mse"][rows] = self._compute_mse(method, fit, draw, c, responses)
        elif isinstance(method, Statistic):
            statistics, pvalues = run_statistic(
                method,
                self.get_statistic_design(method, draw),
                self.get_linear_null(draw).compute_residuals(responses),
                c,
                self.settings["n_resamples"],
                draw.streams("method"),
            )
            values[:, FIELDS.index("pvalue")] = pvalues
            values[:, FIELDS.index("statistic")] = statistics
        else:
            names = self.requested_arguments[method_index]
            for row, y in enumerate(responses):
                mean = self._compute_means(draw, c[[row]])[0] if self.mean_function else None
                arguments = {name: self._get_argument(name, draw.data, mean) for name in names}
                result = method(draw.x.copy(), y, draw.streams("method"), **arguments)
                scalars = parse_result(result, mean)
                values[row] = [scalars.pop(name, np.nan) for name in FIELDS]
                for name, value in scalars.items():
                    extras[name][row] = value
        for pvalue in values[:, 0]:
            if not 0 <= pvalue <= 1:
                raise ValueError(f"the method returned {pvalue}, which is not a p-value")
        return values, extras

    def get_linear_null(self, draw: Draw) -> LinearNull:
        """Return the least-squares null model of `draw`, which is built once."""
        null_model = self.settings["null_model"]
        if null_model not in draw.linear_nulls:
            draw.linear_nulls[null_model] = LinearNull(draw.data, null_model)
        return draw.linear_nulls[null_model]

    def get_statistic_design(self, statistic: Statistic, draw: Draw) -> StatisticDesign:
        """Return the design of `draw` for `statistic`, which is prepared once."""
        if id(statistic) not in draw.statistic_designs:
            null, settings = self.get_linear_null(draw), self.test_settings
            design = prepare_design(statistic, null, settings.sigma, settings.kernel, draw.signal)
            draw.statistic_designs[id(statistic)] = (statistic, design)
        return draw.statistic_designs[id(statistic)][1]

    def get_kernel_function(self) -> Callable[[Array, Array], Array]:
        """Return the study's kernel as a function k(a, b)."""
        return get_kernel_function(self.test_settings.kernel)

    def _get_argument(self, name: str, data: Dataset, true_mean: Array | None) -> Any:
        """Return a copy of the optional plug-in argument `name`."""
        if name in ("null_model", "sigma", "n_resamples"):
            return self.settings[name]
        if name == "kernel":
            return self.get_kernel_function()
        if name == "covariates":
            return stack_covariates(data)
        values = true_mean if name == "f" else getattr(data, name)
        return None if values is None else values.copy()

    def _compute_means(self, draw: Draw, c: Array) -> Array:
        assert self.mean_function
        return self.mean_function(c[:, None] * draw.signal + draw.design.null_predictor)

    def _compute_mse(
        self, method: Method, fit: Fit, draw: Draw, c: Array, responses: Array
    ) -> Array:
        design = draw.design
        is_plain = design.baseline is None and design.offset is None and design.weights is None
        is_exact = self.response is compute_additive_response and not method.uses_whole_path
        if not (is_plain and is_exact and is_orthogonal_expansion(fit)):
            return compute_mse(fit, responses, self._compute_means(draw, c))
        if fit.model not in draw.projections:
            draw.projections[fit.model] = fit.model.project(draw.signal[None])[0]
        projection = draw.projections[fit.model]
        squared_norm = float(draw.signal @ draw.signal)
        return compute_spectral_mse(fit, c[fit.response_indices], projection, squared_norm)

    def compute_fits(
        self, method: Method, draw: Draw, responses: Array, signals: Array | None = None
    ) -> Iterator[Fit]:
        """Yield a built-in method's fits to `responses`, of shape (n_responses, n).

        `signals`, of the same shape, are the true signals that an oracle stopping rule needs.
        """
        uses_whole_path = method.uses_whole_path
        if uses_whole_path not in draw.pipelines:
            draw.pipelines[uses_whole_path] = Pipeline(
                draw.data, self._get_pipeline_settings(draw), uses_whole_path=uses_whole_path
            )
        pipeline = draw.pipelines[uses_whole_path]
        key = (uses_whole_path, responses.tobytes())
        if key not in draw.batches:
            draw.batches.clear()
            draw.batches[key] = list(pipeline.build_batches(responses))
        for fit in run_batches(method, draw.batches[key], draw.streams, signals):
            if isinstance(fit, Fit):
                yield fit
            elif not fit.is_separated:
                raise ValueError(f"y cannot be tested: {fit.reason}")

    def _get_pipeline_settings(self, draw: Draw) -> Settings:
        """Convert a known σ from a row of weight 1 to the engine's row of mean weight."""
        settings, weights = self.test_settings, draw.data.weights
        is_additive = self.response is compute_additive_response
        if settings.sigma is None or weights is None or not is_additive:
            return settings
        return replace(settings, sigma=settings.sigma / float(np.sqrt(weights.mean())))

    def time_method(self, method_index: int, n: int) -> float:
        """Return the median seconds from null data to a p-value, with no cached work."""
        durations: list[float] = []
        for replication in range(TIMING_REPEATS):
            draw = self.draw_replication(n, replication)
            module_count = len(sys.modules)
            start = time.perf_counter()
            try:
                self.run_method(method_index, draw, np.zeros(1))
            except Exception, SystemExit:
                continue  # The replication tasks report failures.
            durations.append(time.perf_counter() - start)
            includes_imports = replication == 0 and len(sys.modules) != module_count
            if durations[-1] > _SINGLE_TIMING_SECONDS and not includes_imports:
                return min(durations)
        return float(np.median(durations)) if durations else np.nan
