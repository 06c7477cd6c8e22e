"""Applies `noise_scale` to a scenario's noise, and compares the noise's deviation with `sigma`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from kernstop.inference.arrays import make_streams
from kernstop.study.config.component import Component
from kernstop.study.errors import ConfigError, wrap_config_errors
from kernstop.study.generators import noises, responses, series
from kernstop.study.generators.design import validate_array, validate_design

# These have variance 1 at every x, apart from the Gaussian noise's own `scale`.
_STANDARDISED_NOISES = (
    noises.draw_gaussian_noise,
    noises.draw_student_noise,
    noises.draw_exponential_noise,
    noises.draw_bernoulli_noise,
    noises.draw_poisson_noise,
    noises.draw_clustered_noise,
    series.draw_ar1_noise,
    series.draw_arma_noise,
    series.draw_ar1_plus_white_noise,
    series.draw_fractional_gaussian_noise,
    series.draw_daily_noise,
)
_DISCRETE_RESPONSES = (
    responses.compute_binomial_response,
    responses.compute_poisson_response,
    responses.compute_negative_binomial_response,
)
# Any other noise is measured on about this many values, which gives a standard error of 0.3% for
# Gaussian noise. A mismatch must exceed both thresholds, because heavy tails bias the error low.
_MEASURED_VALUE_COUNT = 50_000
_MEASURED_REPLICATION_RANGE = (5, 500)
_MIN_RELATIVE_MISMATCH = 0.03
_MIN_STANDARD_ERRORS = 4


@dataclass(frozen=True, kw_only=True)
class ScaledNoise(Component):
    """A noise component whose draws are multiplied by `factor`."""

    factor: float

    def build(self, **defaults: Any) -> Any:
        draw_noise = super().build(**defaults)
        return lambda x, rng: self.factor * np.asarray(draw_noise(x, rng), float)


def apply_noise_scale(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a scenario's `settings` with the noise scaled, and sigma="auto" as a number."""
    noise, factor = settings["noise"], settings["noise_scale"]
    if settings["sigma"] == "auto":
        settings = settings | {"sigma": _get_declared_scale(settings)}
    if factor == 1:
        return settings
    if _has_target(settings["response"], *_DISCRETE_RESPONSES):
        raise ConfigError(
            f"noise_scale must be 1 for response {settings['response'].name}, "
            f"whose variance follows from its mean; got {factor:g}"
        )
    attributes = {field.name: getattr(noise, field.name) for field in fields(Component)}
    return settings | {"noise": ScaledNoise(**attributes, factor=factor)}


def describe_sigma_mismatch(settings: Mapping[str, Any], n: int) -> str | None:
    """Return a sentence if a scenario's `sigma` is not its noise's standard deviation at `n`."""
    sigma = settings["sigma"]
    if sigma is None or settings["family"] not in ("gaussian", "auto"):
        return None
    assumption = f"Methods that know σ assume sigma = {sigma:g}"
    if _has_target(settings["response"], *_DISCRETE_RESPONSES):
        if settings["family"] == "auto":
            return None
        return f"{assumption}, but the variance of a discrete response follows from its mean."
    if _has_target(settings["noise"], *_STANDARDISED_NOISES):
        deviation = _get_declared_scale(settings)
        if math.isclose(deviation, sigma):
            return None
        return f"{assumption}, but the noise has standard deviation {deviation:g}."
    deviation, error = _measure_deviation(settings, n)
    if abs(deviation - sigma) > max(_MIN_RELATIVE_MISMATCH * sigma, _MIN_STANDARD_ERRORS * error):
        return (
            f"{assumption}, but the noise has standard deviation about {deviation:.3g} "
            f"(simulated at n = {n:,})."
        )
    return None


def _has_target(component: Component, *functions: Any) -> bool:
    target = component.target_name.replace(":", ".")
    return any(target == f"{function.__module__}.{function.__name__}" for function in functions)


def _get_declared_scale(settings: Mapping[str, Any]) -> float:
    """Return `noise_scale`, times the `scale` of the built-in Gaussian noise."""
    noise = settings["noise"]
    # Another noise's `scale`, such as that of a Laplace distribution, need not be its deviation.
    scale = noise.arguments.get("scale", 1) if _has_target(noise, noises.draw_gaussian_noise) else 1
    with wrap_config_errors("noise"):
        if not isinstance(scale, int | float) or not 0 <= scale < math.inf:
            raise ValueError(f"scale must be a finite number from 0; got {scale!r}")
    # sigma must be positive, even for noiseless data.
    return float(settings["noise_scale"] * (scale or 1))


def _measure_deviation(settings: Mapping[str, Any], n: int) -> tuple[float, float]:
    """Return the noise's root mean square and its standard error, or NaN if a generator fails."""
    replication_count = int(np.clip(_MEASURED_VALUE_COUNT // n, *_MEASURED_REPLICATION_RANGE))
    mean_squares = np.empty(replication_count)
    try:
        draw_x, draw_noise = settings["x"].build(), settings["noise"].build()
        for replication in range(replication_count):
            streams = make_streams(n, replication, settings["seed"])
            x = validate_design(draw_x(n, streams("x")), n).x
            noise = validate_array(draw_noise(x, streams("noise")), n)
            mean_squares[replication] = np.mean(noise**2)
    except Exception, SystemExit:
        return math.nan, math.nan  # The study reports a failure in the replications that it runs.
    deviation = math.sqrt(mean_squares.mean())
    variance_error = mean_squares.std(ddof=1) / math.sqrt(replication_count)
    return deviation, variance_error / (2 * deviation) if deviation else 0.0
