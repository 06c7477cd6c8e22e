"""`x` generators that also define the null model: confounders, or a linear predictor.

Each returns a mapping of columns with n rows, whose keys are fields of `Design`.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import logit, ndtr

from kernstop.inference.arrays import Array
from kernstop.study.errors import select_option
from kernstop.study.generators.noises import draw_clustered_noise

type Columns = dict[str, Array]


def _draw_normals(count: int, n: int, rng: Generator, cluster_size: int) -> Array:
    """Draw independent N(0, 1) variables of shape (count, n), with intraclass correlation ½."""
    return np.array(
        [draw_clustered_noise(np.empty(n), rng, cluster_size, 0.5) for _ in range(count)]
    )


def _compute_square_wave(z: Array) -> Array:
    return 2 * (np.floor(8 * ndtr(z)) % 2)


def _compute_log_skewed(z: Array) -> Array:
    """Return the log of a Beta(0.3, 1) variable, which spans many orders of magnitude."""
    return np.log(ndtr(z)) / 0.3


def _compute_oblique_jump(z: Array) -> Array:
    return 2.0 * (z.sum(axis=0) > 0.5)


def _compute_sine_wave(z: Array) -> Array:
    return np.sin(8 * np.pi * ndtr(z))


# Each case maps normal confounders z, of shape (4, n), and a normal error e, of shape (n,), to x,
# the covariates and the baseline. The noise has σ = 1, so a doubled baseline stands for σ = ½.
_CONFOUNDERS: dict[str, Callable[[Array, Array], tuple[Array, Array, Array]]] = {
    "cosine": lambda z, e: (z[0] + e, z[:1], np.cos(1.5 * z[0])),
    "close": lambda z, e: (z[0] + 0.2 * e, z[:1], 2 * np.sin(2 * z[0])),
    "skewed": lambda z, e: (z[0] + 0.7 * e, np.exp(z[:1]), 2 * z[0]),
    "step": lambda z, e: (ndtr(z[0]) + 0.15 * e, ndtr(z[:1]), 2.0 * (ndtr(z[0]) > 0.43)),
    "jump": lambda z, e: (2.0 * (z[0] > 0.4) + e, z[:1], 2.0 * (z[0] > 0.4)),
    "slight_jump": lambda z, e: (0.5 * (z[0] > 0.4) + e, z[:1], 5.0 * (z[0] > 0.4)),
    "many_jumps": lambda z, e: (
        _compute_square_wave(z[0]) + e,
        ndtr(z[:1]),
        _compute_square_wave(z[0]),
    ),
    "wide_log": lambda z, e: (
        _compute_log_skewed(z[0]) + 0.5 * e,
        np.exp(_compute_log_skewed(z[:1])),
        _compute_log_skewed(z[0]),
    ),
    "collinear_log": lambda z, e: (
        _compute_log_skewed(z[0]) + 0.1 * e,
        np.exp(_compute_log_skewed(z[:1])),
        5 * _compute_log_skewed(z[0]),
    ),
    "oblique_jump": lambda z, e: (_compute_oblique_jump(z) + e, z, _compute_oblique_jump(z)),
    "waves": lambda z, e: (_compute_sine_wave(z[0]) + e, ndtr(z[:1]), _compute_sine_wave(z[0])),
    "index": lambda z, e: (z.sum(axis=0) / 2 + 0.7 * e, z, 0.75 * z.sum(axis=0) - 2),
    "log_linear": lambda z, e: (z[0] + z[1] / 2 + 0.7 * e, z[:3], [0.5, 0.3, -0.3] @ z[:3]),
    "product": lambda z, e: (z[0] * z[1] + e, z[:2], z[0] * z[1]),
    "linear": lambda z, e: (z[:3].sum(axis=0) / 3 + e, z[:3], z[:3].sum(axis=0)),
}


def draw_confounded_design(n: int, rng: Generator, case: str, cluster_size: int = 1) -> Columns:
    """Draw x and a baseline that both depend on the covariates, as `case` specifies."""
    transform = select_option("case", case, _CONFOUNDERS)
    draws = _draw_normals(5, n, rng, cluster_size)
    x, covariates, baseline = transform(draws[1:], draws[0])
    return {"x": x, "covariates": covariates.T, "baseline": baseline}


def draw_linear_predictor_design(
    n: int,
    rng: Generator,
    intercept: float,
    slope: float,
    exposure: bool = False,
    cluster_size: int = 1,
) -> Columns:
    """Draw a normal x with a linear baseline and, if `exposure`, an offset of log U(0.2, 3)."""
    (x,) = _draw_normals(1, n, rng, cluster_size)
    offset = {"offset": np.log(rng.uniform(0.2, 3, n))} if exposure else {}
    return {"x": x, "baseline": intercept + slope * x, **offset}


def draw_known_risk_design(n: int, rng: Generator, a: float, b: float) -> Columns:
    """Draw the true event probability from Beta(`a`, `b`) as x, with its logit as the offset."""
    risk = rng.beta(a, b, n)
    return {"x": risk, "offset": logit(risk)}


def build_exposure_design(n: int, rng: Generator, exposed: int, risk: float) -> Columns:
    """Return the indicator of `exposed` rows, at most n/2, with a baseline of logit(`risk`)."""
    return {"x": np.arange(n) < min(exposed, n // 2), "baseline": np.full(n, logit(risk))}
