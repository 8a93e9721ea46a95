"""Rows and their weights in blocks, which lie in memory or wherever Dask holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np

from segmentation.compute.execution import compute, on_threads
from segmentation.kmeans.kernels import Sums, cluster_sums
from segmentation.kmeans.metrics import Metric

T = TypeVar("T")
_WORK_PER_TASK = 30_000_000  # rows × centres × features: a few milliseconds
_MAX_TASKS = 64
_FAR = 1e3  # times the points' spread


class Batch(NamedTuple):
    """Rows in memory. Without weights, each counts once."""

    rows: np.ndarray
    weights: np.ndarray | None = None

    def each_weight(self) -> np.ndarray:
        return (
            np.ones(len(self.rows)) if self.weights is None else np.array(self.weights, np.float64)
        )


@dataclass
class Blocks:
    rows: Sequence[Any]  # arrays of shape (size, features), or Delayed ones
    weights: Sequence[Any]  # likewise, or None
    sizes: Sequence[int]
    features: int

    @classmethod
    def of_batch(cls, batch: Batch, centres: int) -> "Blocks":
        """In as many blocks as make it worth using threads, for so many centres."""
        count = min(max(1, batch.rows.size * (centres + 8) // _WORK_PER_TASK), _MAX_TASKS)
        if count == 1:
            return cls([batch.rows], [batch.weights], [len(batch.rows)], batch.rows.shape[1])
        rows = np.array_split(batch.rows, count)
        weights = [None] * count if batch.weights is None else np.array_split(batch.weights, count)
        return cls(rows, weights, [len(block) for block in rows], batch.rows.shape[1])

    @classmethod
    def of_dask(cls, array: Any, weights: Any = None) -> "Blocks":
        """`array` has known chunks, that span all the features. `weights` has the same."""
        rows = array.to_delayed().ravel().tolist()
        return cls(
            rows,
            [None] * len(rows) if weights is None else weights.to_delayed().tolist(),
            array.chunks[0],
            array.shape[1],
        )

    def __len__(self) -> int:
        return int(sum(self.sizes))

    @property
    def offsets(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes])

    def map(self, function: Callable[..., T], *per_block: Sequence[Any]) -> list[T]:
        """`function(rows, weights, *its own arguments)` on each block, in one pass."""
        calls = list(zip(self.rows, self.weights, *per_block, strict=True))
        if not isinstance(self.rows[0], np.ndarray):
            task = dask.delayed(function)
            return compute([task(*call) for call in calls])
        return on_threads([partial(function, *call) for call in calls])

    def less(self, origin: np.ndarray) -> "Blocks":
        """The rows, measured from `origin`."""
        return replace(self, rows=[block - origin for block in self.rows]) if origin.any() else self

    def sums(self, centres: np.ndarray, metric: Metric) -> Sums:
        parts = self.map(partial(cluster_sums, centres=centres, metric=metric))
        return parts[0] if len(parts) == 1 else Sums(*map(np.add.reduce, zip(*parts, strict=True)))

    def take(self, positions: np.ndarray) -> Batch:
        """The rows at sorted `positions`."""
        offsets = self.offsets
        split = np.split(positions, np.searchsorted(positions, offsets[1:-1]))
        return concatenate(
            self.map(_take, [own - first for own, first in zip(split, offsets, strict=False)])
        )


def origin_for(points: np.ndarray, metric: Metric) -> np.ndarray:
    """Zeros, unless points lie so far from there that their sums would lose their differences."""
    middle = np.sort(points[:1_000], axis=0)[min(len(points), 1_000) // 2]
    is_far = np.abs(middle) > _FAR * np.median(np.abs(points[:1_000] - middle), axis=0)
    return np.asarray(middle * (is_far & (np.abs(middle) > _FAR) & (not metric.on_sphere)))


def concatenate(batches: Sequence[Batch]) -> Batch:
    rows, weights = zip(*batches, strict=True)
    return Batch(np.concatenate(rows), None if weights[0] is None else np.concatenate(weights))


def _take(rows: np.ndarray, weights: np.ndarray | None, positions: np.ndarray) -> Batch:
    return Batch(rows.take(positions, axis=0), None if weights is None else weights.take(positions))
