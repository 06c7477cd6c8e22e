"""Time each competitor against its literal implementation, from the data to a p-value."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from omegaconf import DictConfig

from experiments.benchmarks.timing import time_call
from experiments.literal import classical, smoothing
from experiments.runner import Row
from kernstop import Study
from kernstop.study.generators.signals import compute_paper_signal

LITERAL_TESTS = classical.LITERAL_TESTS | smoothing.LITERAL_TESTS


def run_benchmark(config: DictConfig, directory: Path) -> Iterator[Row]:
    n = config.competitors.n
    rng = np.random.default_rng(0)
    x = rng.random(n)
    signal = 2 * compute_paper_signal(x)
    y = signal + rng.standard_normal(n)
    for name, n_resamples in product(LITERAL_TESTS, config.competitors.n_resamples):
        statistic = Study(method=name).method[name].build()
        arguments = {"rng": rng, "null_model": "linear", "sigma": None, "n_resamples": n_resamples}
        true_mean = {"f": signal} if statistic.uses_signal else {}
        run_builtin = partial(statistic.test, x, y, signal=signal, **arguments)
        run_literal = partial(LITERAL_TESTS[name], x, y, **arguments, **true_mean)
        # These calls also warm up both implementations.
        statistic_error = abs(run_builtin().statistic - run_literal()["statistic"])
        rounds = [
            (time_call(run_builtin, config.budget), time_call(run_literal, config.budget))
            for _ in range(config.rounds)
        ]
        seconds, literal_seconds = np.min(rounds, axis=0)
        yield {
            "method": name,
            "n": n,
            "n_resamples": n_resamples,
            "seconds": seconds,
            "literal_seconds": literal_seconds,
            "statistic_error": statistic_error,
        }
