"""Products with the Gaussian kernel matrix of x, without storing its n × n entries."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from kernstop.inference.arrays import Array, split_into_blocks

# The trapezoidal rule's node spacing, in bandwidths, and its range on either side of a point.
# Together they give each entry of the matrix to within 1e-8, before rounding.
_NODE_SPACING = 0.5
_NODE_RANGE = 3.1
_MAX_NODE_COUNT = 512
_RANK_TOLERANCE = 1e-9  # on eigenvalues, relative to the largest
# Bounding exponents avoids subnormal numbers, on which arithmetic is slow.
_MAX_EXPONENT = 80.0


def standardise_columns(x: Array) -> Array:
    """Return `x` with shape (n, d), each column having mean 0 and standard deviation 1."""
    columns = x.reshape(len(x), -1)
    centred = columns - columns[0]
    if not centred.any(axis=0).all():
        raise ValueError("x must have at least 2 distinct values in each column; got 1")
    centred /= np.abs(centred).max(axis=0)  # so that squares neither overflow nor underflow
    centred -= centred.mean(axis=0)
    return centred / np.sqrt(np.vecdot(centred, centred, axis=0) / (len(x) - 1))


class KernelMatrix(ABC):
    """The matrix K of exp(−‖aᵢ − aⱼ‖² / 2), for `points` a of shape (n, d).

    `values` has shape (m, n) in every method.
    """

    def __init__(self, points: Array) -> None:
        self.points = points

    @abstractmethod
    def multiply(self, values: Array) -> Array:
        """Return Kv for each row v of `values`."""

    @abstractmethod
    def sum_off_diagonal(self, values: Array) -> Array:
        """Return Σ Kᵢⱼ vᵢ vⱼ over i ≠ j, for each row v of `values`."""

    @cached_property
    def row_sums(self) -> Array:
        """The sum of each row of K."""
        return self.multiply(np.ones((1, len(self.points))))[0]

    def sum_squared_means(self, values: Array) -> Array:
        """Return the sum of squares of the Nadaraya–Watson fit to each row of `values`."""
        means = self.multiply(values) / self.row_sums
        return np.vecdot(means, means)


class BlockedKernelMatrix(KernelMatrix):
    """Evaluates K in blocks of rows: linear memory and quadratic time, for any points."""

    def multiply(self, values: Array) -> Array:
        return self._multiply_off_diagonal(values) + values

    def sum_off_diagonal(self, values: Array) -> Array:
        return np.vecdot(self._multiply_off_diagonal(values), values)

    def _multiply_off_diagonal(self, values: Array) -> Array:
        products = np.empty(values.shape)
        for rows in split_into_blocks(len(self.points), len(self.points)):
            exponents = cdist(self.points[rows], self.points, "sqeuclidean") / 2
            block = np.exp(-np.minimum(exponents, _MAX_EXPONENT))
            np.fill_diagonal(block[:, rows], 0)
            products[:, rows] = values @ block.T
        return products


class FactoredKernelMatrix(KernelMatrix):
    """K = ΦΦᵀ for one column, in linear time and memory.

    exp(−(a − b)² / 2) = √(2/π) ∫ exp(−(a − t)²) exp(−(b − t)²) dt. The trapezoidal rule converges
    exponentially on this integral, and each of its nodes t gives a column of Φ, the `factor`.
    """

    def __init__(self, points: Array, factor: Array) -> None:
        super().__init__(points)
        self.factor = factor

    @cached_property
    def _diagonal(self) -> Array:
        return np.einsum("ij,ij->i", self.factor, self.factor)

    @cached_property
    def smoother_factor(self) -> Array:
        """F, of shape (n, rank), such that the Nadaraya–Watson fit to v has the norm of vF."""
        normalised = self.factor / self.row_sums[:, None]
        eigenvalues, eigenvectors = np.linalg.eigh(normalised.T @ normalised)
        is_kept = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
        return self.factor @ (eigenvectors[:, is_kept] * np.sqrt(eigenvalues[is_kept]))

    def multiply(self, values: Array) -> Array:
        return (values @ self.factor) @ self.factor.T

    def sum_off_diagonal(self, values: Array) -> Array:
        scores = values @ self.factor
        return np.vecdot(scores, scores) - values**2 @ self._diagonal

    def sum_squared_means(self, values: Array) -> Array:
        scores = values @ self.smoother_factor
        return np.vecdot(scores, scores)


def build_kernel_matrix(points: Array) -> KernelMatrix:
    """Return the kernel matrix of `points`, of shape (n, d) and in units of the bandwidth."""
    factor = _compute_factor(points, _NODE_SPACING)
    return BlockedKernelMatrix(points) if factor is None else FactoredKernelMatrix(points, factor)


def build_kernel_matrix_and_square(points: Array) -> tuple[KernelMatrix, KernelMatrix]:
    """Return the kernel matrix of `points` and its elementwise square, that of √2 `points`."""
    scaled = math.sqrt(2) * points
    # At this spacing, the factor's square is proportional to the factor of `scaled`.
    spacing = _NODE_SPACING / math.sqrt(2)
    factor = _compute_factor(points, spacing)
    if factor is None:
        return BlockedKernelMatrix(points), BlockedKernelMatrix(scaled)
    squared = np.square(factor)
    squared *= math.sqrt(_compute_node_weight(_NODE_SPACING)) / _compute_node_weight(spacing)
    return FactoredKernelMatrix(points, factor), FactoredKernelMatrix(scaled, squared)


def _compute_node_weight(spacing: float) -> float:
    return spacing * math.sqrt(2 / math.pi)


def _compute_factor(points: Array, spacing: float) -> Array | None:
    """Return Φ for nodes at `spacing`, or None if `points` has several columns or Φ too many."""
    if points.shape[1] > 1:
        return None
    radius = math.ceil(_NODE_RANGE / spacing)
    nearest = np.unique(np.rint(points / spacing))
    nodes = spacing * np.unique(nearest[:, None] + np.arange(-radius, radius + 1))
    if len(nodes) > min(len(points), _MAX_NODE_COUNT):
        return None
    exponents = nodes[:, None] - points[:, 0]
    np.square(exponents, out=exponents)
    np.minimum(exponents, _MAX_EXPONENT, out=exponents)
    np.subtract(math.log(_compute_node_weight(spacing)) / 2, exponents, out=exponents)
    # Single precision makes the exponential several times as fast, and changes K by about 1e-7.
    return np.exp(exponents, out=exponents, dtype=np.float32).T
