"""Draws a replication's data from the generators of one scenario."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kernstop.inference.arrays import Array, Streams, make_streams
from kernstop.inference.dataset import Covariate, Dataset
from kernstop.study.config.component import get_signature
from kernstop.study.errors import DataError, format_exception
from kernstop.study.generators.design import Design, validate_array, validate_design
from kernstop.study.generators.responses import INVERSE_LINKS
lazy from kernstop.study.config.settings import Scenario

GENERATOR_KEYS = ("x", "signal", "noise", "covariates", "response")
_MAX_REDRAWS = 1000


class Sample(NamedTuple):
    """One replication's data, from which the response at every c follows."""

    x: Array
    signal: Array  # at c = 1
    noise: Array
    design: Design
    data: Dataset  # with y at c = 0
    streams: Streams
    null_response: Array


class Sampler:
    """The data generators of one scenario."""

    def __init__(self, settings: Scenario) -> None:
        self.settings = settings
        self.generators = {key: settings[key].build() for key in GENERATOR_KEYS}
        response = self.generators["response"]
        self.response = getattr(response, "func", response)
        # The inverse link, or None for a user's response, whose mean is unknown.
        self.mean_function = next(
            (mean for function, mean in INVERSE_LINKS if function is self.response), None
        )

    def draw_sample(self, n: int, replication: int) -> Sample:
        """Draw the data, from random streams keyed only by the seed, `n` and `replication`."""
        streams = make_streams(n, replication, self.settings["seed"])
        with self._use_generator("x") as generate:
            design = validate_design(generate(n, streams("x")), n)
        x = design.x
        signal = self._generate_array("signal", x)
        noise, y = self._draw_null_response(design, streams("noise"))
        covariates = self._generate_array("covariates", x, streams("covariates"))
        if design.covariates is not None:
            covariates = np.column_stack([design.covariates, covariates])
        kind = self.settings["adjustment"]
        groups = design.groups
        cluster_size = self.settings["noise"].arguments.get("cluster_size")
        if groups is None and cluster_size:
            groups = np.arange(n) // cluster_size
        data = Dataset(
            np.atleast_2d(x.T),
            y[None],
            covariates=tuple(
                Covariate(f"z{j}", z, kind) for j, z in enumerate(np.atleast_2d(covariates.T))
            ),
            groups=groups,
            date_column=0 if design.x_is_date else None,
            time=design.time,
            weights=design.weights,
            offset=design.offset,
        )
        return Sample(x, signal, noise, design, data, streams, y)

    def compute_response(self, design: Design, signal: Array, noise: Array) -> Array:
        """Return y, of shape (n,), for a `signal` that is already multiplied by c."""
        weights = {"weights": design.weights} if self._response_takes_weights else {}
        with self._use_generator("response") as respond:
            y = respond(signal + design.null_predictor, noise.copy(), **weights)
            return validate_array(y, len(noise))

    @cached_property
    def _response_takes_weights(self) -> bool:
        return "weights" in get_signature(self.generators["response"]).parameters

    def _draw_null_response(self, design: Design, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the noise and y at c = 0, by rejection sampling on y being non-constant."""
        for _ in range(_MAX_REDRAWS):
            noise = self._generate_array("noise", design.x, rng)
            y = self.compute_response(design, np.zeros(len(noise)), noise)
            if np.ptp(y) or not np.ptp(noise):
                return noise, y
        raise DataError(f"response: y was constant at c = 0 in {_MAX_REDRAWS} consecutive draws")

    def _generate_array(self, group: str, x: Array, *arguments: Any) -> Array:
        with self._use_generator(group) as generate:
            max_ndim = 2 if group == "covariates" else 1
            return validate_array(generate(x.copy(), *arguments), len(x), max_ndim)

    @contextmanager
    def _use_generator(self, group: str) -> Iterator[Any]:
        """Yield the generator of `group`, and wrap any exception in a DataError."""
        try:
            yield self.generators[group]
        except Exception as error:
            target = self.settings[group].target_name
            raise DataError(f"{group}: {target} failed: {format_exception(error)}") from error


def stack_covariates(data: Dataset) -> Array:
    """Return the covariates as a new array of shape (n, k), where k may be 0."""
    return np.column_stack([z.values for z in data.covariates] or [np.empty((data.n, 0))])
