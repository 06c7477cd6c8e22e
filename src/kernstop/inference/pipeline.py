"""The steps from data to p-values. `kernel_test` and the simulation studies both run them.

Once per x (`Pipeline.__init__` and `Pipeline.features`):

1. Build the null model's design, and drop the rows of leverage 1 (`null/`).
2. Decide whether the rows are a time series (`choices.infer_dependence`).
3. Factor the kernel matrix at low rank, K ≈ ΦΦᵀ (`kernel/`).

Once per response (`Pipeline.build_batches`):

4. Fit the null model by least squares or IRLS, adding terms by double selection (`null/`).
5. Fit the noise model (`choices.select_noise_model`, `noise/`), and select the calibration
   (`choices.select_calibration`). In a series, first test for an effect so large that the noise
   model would absorb it (`choices.select_dominant_effect_test`).
6. Whiten as in feasible GLS, project the kernel off the null model (Frisch–Waugh–Lovell), and
   diagonalise it (`SpectralModel.build`). Responses with equal noise models share this step.

Once per method (`batch.run_batches`):

7. Divide the residuals by σ, project them on the eigenvectors to get z, and choose the spectral
   filters g of gradient descent: one by a stopping rule, or a whole path (`method/`).
8. Compare the score statistic Σ g² z² with its null distribution (`Calibration.compute_pvalues`).
   The default is a studentised wild bootstrap, run as a sequential Monte Carlo test. With few
   events, its p-value is at least that of a parametric bootstrap (`choices.needs_family_test`).
   A small table of counts may use the parametric bootstrap alone (`dispersion.py`).

If rows with the same x or season appear to share noise (`shared_noise.py`), `clustering.py`
repeats these steps with those values as groups, and the test with the larger p-value is reported.
`short_grid.py` likewise repeats them as a series, if a short grid has autocorrelated noise.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from kernstop.inference import choices
from kernstop.inference.arrays import (
    Array,
    Streams,
    group_indices,
    raise_mmap_threshold,
    split_into_blocks,
    to_dense,
)
from kernstop.inference.batch import Batch, run_batches
from kernstop.inference.calibration.parametric import FamilyBootstrap
from kernstop.inference.clustering import ClusteredPipelines
from kernstop.inference.dataset import Dataset
from kernstop.inference.dispersion import MAX_TABLE_ROWS, should_use_family_variance
from kernstop.inference.fit import Fit, FittedNull
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.kernel.features import (
    KernelFeatures,
    build_interaction_features,
    build_kernel_features,
    multiply_by_contrasts,
)
from kernstop.inference.kernel.kernels import Kernel
from kernstop.inference.linalg.least_squares import orthonormalise, project_off
from kernstop.inference.method.base import Method
from kernstop.inference.noise.base import Noise
from kernstop.inference.null.adjustment import build_common_spline
from kernstop.inference.null.design import NullDesign
from kernstop.inference.null.model import NullFit, NullModel, Untestable
from kernstop.inference.null.polynomials import NULLS
from kernstop.inference.settings import Settings
from kernstop.inference.shared_noise import SharedNoise, find_seasons, find_tied_columns
from kernstop.inference.short_grid import ShortGrid
from kernstop.inference.spectral_model import SpectralModelCache
from kernstop.inference.units import Units


def check_method(method: Method, settings: Settings, n: int) -> None:
    """Raise a ValueError if `method` does not support `settings.calibration` or `n` rows."""
    method.check_calibration(settings.calibration)
    if n > method.max_rows:
        raise ValueError(f"x has {n:,} rows; the limit is {method.max_rows:,} for {method.name}")


class Pipeline:
    """The work on one x, shared by all responses and by methods with equal `uses_whole_path`.

    Parameters
    ----------
    data : Dataset
    settings : Settings
    uses_whole_path : bool
        `Method.uses_whole_path` of the methods to run. It permits approximations that a stopping
        rule cannot use: a low-rank kernel, binned splines, and resamples without residuals.
    cluster_name : str, optional
        The variable whose distinct values are `data.groups`, if shared noise was detected.
    """

    def __init__(
        self,
        data: Dataset,
        settings: Settings,
        *,
        uses_whole_path: bool,
        cluster_name: str | None = None,
    ) -> None:
        raise_mmap_threshold()
        # Groups of one row, which the next line drops, still declare that rows are the units.
        self._has_declared_groups = data.groups is not None
        data, settings = choices.normalise_inputs(data, settings)
        self._input_data = data
        self._cluster_name = cluster_name
        self.settings = settings
        self.uses_whole_path = uses_whole_path
        binned = choices.should_bin_splines(data, settings, self.uses_whole_path)
        self.null = NullModel.build(data, NULLS[settings.null], binned=binned)
        self.axes = self._build_axes()
        is_constant = any(axis.values.min() == axis.values.max() for axis in self.axes)
        if is_constant and self.null.polynomial.has_intercept:
            raise ValueError("x is constant on the rows that the null model does not fit exactly")
        # This depends on the rows that the null model keeps, so it cannot precede it.
        self.dependence = choices.infer_dependence(self.null.data, self.axes, settings)
        if self.dependence.times is not None:
            self._prepare_series(self.dependence.times)

    def _build_axes(self) -> list[Axis]:
        return [Axis(values, self.settings.scale) for values in self.null.data.x]

    def _prepare_series(self, times: Array) -> None:
        """Meet the requirements of whitening: a dense null design, and rows sorted by time."""
        if self.null.unweighted_design.absorbed:
            # Whitening mixes rows of different fixed effects and bins, so none can be absorbed.
            dense = NullModel.build(self.null.data, self.null.polynomial, absorb=False)
            self.null = replace(self.null, unweighted_design=dense.unweighted_design, binned=False)
        if (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            self.null = self.null.reorder_rows(order)
            self.dependence = self.dependence._replace(times=times[order])
            self.axes = self._build_axes()

    @cached_property
    def features(self) -> KernelFeatures:
        """The kernel's low-rank factor Φ (step 3)."""
        data = self.null.data
        kernel = self.settings.kernel
        if data.interactions_only and isinstance(kernel, Kernel):
            return build_interaction_features(self.axes, kernel)
        features = build_kernel_features(
            self.axes,
            kernel,
            coarse=self.uses_whole_path,
            bins_per_feature=choices.select_bin_count(data),
        )
        if data.by is None:
            return features
        # Group contrasts are residualised on a spline of x, which makes them orthogonal to a
        # misfit of the common curve.
        contrasts = np.linalg.svd(np.ones((1, data.by.max() + 1)))[2][1:]
        spline_basis = orthonormalise(build_common_spline(data.x[0]).build_columns())
        return multiply_by_contrasts(features, project_off(spline_basis, contrasts[:, data.by]))

    @cached_property
    def model_cache(self) -> SpectralModelCache:
        """The spectral models on the least-squares design, which most responses share."""
        return self._build_model_cache(self.null.design)

    def run(
        self, method: Method, y: Array, streams: Streams, signals: Array | None = None
    ) -> Iterator[Fit | Untestable]:
        """Test each row of `y`, (n_responses, n). The oracle rule also needs the true `signals`."""
        return run_batches(method, self.build_batches(y), streams, signals)

    def build_batches(self, y: Array) -> Iterator[Batch | Untestable]:
        """Run steps 4 to 6 on `y`, of shape (n_responses, n). Several methods can share them."""
        for null_fit in self._fit_null_models(y):
            if isinstance(null_fit, Untestable):
                yield null_fit
            else:
                for batch in self._build_noise_batches(null_fit, y):
                    repeats = [*self._clustered_pipelines.build_batches(batch.null_fit, y)]
                    if self.dependence.is_short_grid:
                        repeats += self._short_grid.build_batches(batch.null_fit, y)
                    yield batch._replace(dependent_batches=tuple(repeats))

    def build_selected_batches(self, y: Array, indices: Array) -> Iterator[Batch]:
        """Yield the batches of the testable responses among `y[indices]`, indexed as in `y`."""
        for batch in self.build_batches(y[indices]):
            if isinstance(batch, Batch):
                fit = batch.null_fit
                fit = replace(fit, response_indices=indices[fit.response_indices])
                yield batch._replace(null_fit=fit)

    def fit_null(self, y: Array) -> FittedNull | Untestable:
        """Fit only the null model and the noise model, to `y` of shape (1, n)."""
        (null_fit,) = self._fit_null_models(y)
        if isinstance(null_fit, Untestable):
            return null_fit
        if pipeline := self._clustered_pipelines.select_band_pipeline(null_fit):
            return pipeline.fit_null(y)
        (noise,) = self._select_noise_model(null_fit.design).fit(null_fit.residuals)
        return FittedNull(self.null, null_fit, self.axes, noise)

    @cached_property
    def _clustered_pipelines(self) -> ClusteredPipelines:
        """The pipelines for noise that is shared within values of x, or seasons of a series."""
        tied_columns = []
        if self.dependence.times is not None:
            tied_columns = find_seasons(self.null.data, self.dependence.times)
        elif self.settings.is_robust and self._cluster_name is None:
            tied_columns = find_tied_columns(self.null.data, self.axes)
        settings = replace(self.settings, serial=False)
        build_pipeline = partial(Pipeline, settings=settings, uses_whole_path=self.uses_whole_path)
        return ClusteredPipelines(self._input_data, self.null, tied_columns, build_pipeline)

    @cached_property
    def _short_grid(self) -> ShortGrid:
        settings = replace(self.settings, serial=True)
        build = partial(Pipeline, self._input_data, settings, uses_whole_path=self.uses_whole_path)
        return ShortGrid(self.axes[0].values, build)

    def _fit_null_models(self, y: Array) -> Iterator[NullFit | Untestable]:
        """Step 4, in blocks of responses that bound the memory of their residuals and resamples."""
        settings = self.settings
        # Whitening spreads one event over many rows, so even a constant null needs the family test.
        min_events = 0 if self.dependence.times is None else choices.MIN_EVENTS_WITH_INTERCEPT
        stored_resamples = min(settings.n_resamples, 999) if settings.uses_resampling else 0
        for block in split_into_blocks(y.shape[0], self.null.data.n + 32 * stored_resamples, 2**19):
            responses = self.null.select_rows(to_dense(y[block]))
            families = choices.select_families(responses, self.null, settings)
            for family, indices in group_indices(families):
                selected = responses if len(indices) == len(responses) else responses[indices]
                for null_fit in self.null.fit(selected, block.start + indices, family, min_events):
                    if self.dependence.times is None:
                        yield from self.null.refit(null_fit, y)
                    else:
                        # Double selection would mistake autocorrelated noise for step terms.
                        yield null_fit

    def _select_noise_model(self, design: NullDesign) -> Noise:
        data = self.null.data
        noise = choices.select_noise_model(data, design, self.dependence, self.uses_whole_path)
        return noise if self._cluster_name is None else SharedNoise(noise.units, self._cluster_name)

    def _build_model_cache(self, design: NullDesign) -> SpectralModelCache:
        features = self.features
        noise = self._select_noise_model(design)
        weights = choices.select_weights(self.null, design, noise, self.dependence, self.settings)
        return SpectralModelCache(features, design, noise, weights, self.settings)

    def _build_noise_batches(self, null_fit: NullFit, y: Array) -> Iterator[Batch]:
        """Steps 5 and 6: one batch per fitted noise model, with or without Mallows weights."""
        is_shared = null_fit.design is self.null.design
        models = self.model_cache if is_shared else self._build_model_cache(null_fit.design)
        influence_weights = choices.select_influence_weights(null_fit, self.settings)
        wild_models = models.apply_influence_weights(influence_weights)
        residuals = _compute_weighted_residuals(null_fit, influence_weights)
        pvalue_bounds, residuals = self._test_dominant_effect(null_fit, residuals, y)
        keys = zip(
            models.noise.fit(residuals), _needs_mallows_weights(null_fit, models), strict=True
        )
        for (noise, needs_weights), indices in group_indices(keys):
            calibration_type = choices.select_calibration(
                self.null, null_fit, noise, self.settings, self.uses_whole_path
            )
            if calibration_type.is_wild and self._should_use_family_variance(null_fit, y):
                calibration_type = FamilyBootstrap
            if calibration_type.is_wild:
                model = wild_models.get_model(noise, needs_weights)
            else:
                model = models.get_model(noise)
            family_model = None
            if choices.needs_family_test(self.null, null_fit, calibration_type, self.settings):
                family_model = models.get_model(Noise(Units(model.n)))
            yield Batch(
                self.settings,
                self.null,
                self.axes,
                null_fit.take(indices),
                model,
                calibration_type,
                pvalue_bounds[indices],
                family_model,
            )

    def _should_use_family_variance(self, null_fit: NullFit, y: Array) -> bool:
        """Return whether the response is a small table of independent events (`dispersion.py`)."""
        data = self.null.data
        is_dependent = self._has_declared_groups or self.dependence.times is not None
        if is_dependent or null_fit.design.events is None or data.n > MAX_TABLE_ROWS:
            return False
        (response,) = self.null.select_rows(to_dense(y[null_fit.response_indices]))
        return should_use_family_variance(data, null_fit, response)

    def _test_dominant_effect(
        self, null_fit: NullFit, residuals: Array, y: Array
    ) -> tuple[Array, Array]:
        """Return bounds on the p-values, and the residuals to which the noise model is fitted."""
        test = choices.select_dominant_effect_test(self.null, null_fit, self.dependence)
        if test is None:
            return np.ones(len(residuals)), residuals
        return test.run(self.null.select_rows(to_dense(y[null_fit.response_indices])), residuals)


def _needs_mallows_weights(null_fit: NullFit, models: SpectralModelCache) -> Iterable[bool]:
    """Return, for each response, whether its high-leverage units have a high variance."""
    if models.weights is None:
        return [False] * len(null_fit.residuals)
    return models.noise.units.has_high_variance(null_fit.residuals, models.weights)


def _compute_weighted_residuals(null_fit: NullFit, influence_weights: Array | None) -> Array:
    """Return the residuals times `influence_weights`, projected off the design and a constant."""
    residuals = null_fit.residuals
    if influence_weights is None:
        return residuals
    # A misfit that needs these weights also shifts the mean, which would resemble a random walk.
    basis = orthonormalise(np.vstack([null_fit.design.basis, np.ones(residuals.shape)]))
    return project_off(basis, residuals * influence_weights)
