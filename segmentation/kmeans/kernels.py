"""Distances, on one block of rows in memory."""

from typing import NamedTuple

import numpy as np

from segmentation.core.jit import add_four, inline, kernel
from segmentation.kmeans.metrics import Metric

_TILE = 256  # rows that are turned column-major at a time, so that the loops over them vectorise
_NO_WEIGHTS = np.empty(0)


class Sums(NamedTuple):
    """What a pass yields for each of several starts. Sums of different blocks add up."""

    totals: np.ndarray  # (starts, k, features)
    weights: np.ndarray  # (starts, k)
    inertia: np.ndarray  # (starts,)


class _Tile(NamedTuple):
    """Working space for `_TILE` rows."""

    columns: np.ndarray
    weighted: np.ndarray  # row-major: each feature times the row's weight, then the weight
    cost: np.ndarray
    lowest: np.ndarray
    label: np.ndarray


class Pass(NamedTuple):
    """What `assign` reads and fills: `labels` and `costs` if they have room, or else the sums."""

    rows: np.ndarray
    weights: np.ndarray
    centres: np.ndarray  # (starts, k, padded features)
    power: int
    tile: _Tile
    sums: np.ndarray  # (starts, k, padded features + 1): the totals, then the weight
    inertia: np.ndarray
    labels: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        weights: np.ndarray | None,
        centres: np.ndarray,
        metric: Metric,
        labelling: bool = False,
    ) -> "Pass":
        starts, k, features = centres.shape
        # The kernel checks no bounds.
        if (
            rows.shape[1:] != (features,)
            or not k
            or (weights is not None and len(weights) != len(rows))
        ):
            raise ValueError(
                f"Rows of shape {rows.shape} do not fit centres of {centres.shape[1:]}."
            )
        tile = _Tile(
            np.zeros((_padded_size(features), _TILE), rows.dtype),
            np.zeros((_TILE, _padded_size(features + 1))),
            np.empty(_TILE, rows.dtype),
            np.empty(_TILE, rows.dtype),
            np.empty(_TILE, np.uint32),
        )
        return cls(
            np.ascontiguousarray(rows),
            _NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, float),
            padded(centres, rows.dtype),
            metric.power,
            tile,
            np.empty((starts, k, _padded_size(features + 1))),
            np.empty(starts),
            np.empty(len(rows) * labelling, np.int32),
            np.empty(len(rows) * labelling, rows.dtype),
        )


def cluster_sums(
    rows: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, metric: Metric
) -> Sums:
    """Sum the rows by nearest centre, for `centres` of shape (starts, k, features)."""
    work, features = Pass.of(rows, weights, centres, metric), centres.shape[2]
    assign(work, len(centres))
    return Sums(work.sums[:, :, :features], work.sums[:, :, features], work.inertia)


def nearest(rows: np.ndarray, centres: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre (the first on a tie) and cost (squared or Manhattan distance)."""
    work = Pass.of(rows, None, centres[None], metric, labelling=True)
    assign(work, 1)
    return work.labels, work.costs


def distances(rows: np.ndarray, points: np.ndarray, metric: Metric) -> np.ndarray:
    """The distance from each row to each point, with shape (rows, points)."""
    out = np.empty((len(points), len(rows)), rows.dtype)
    for index in range(len(points)):
        out[index] = nearest(rows, points[index : index + 1], metric)[1]
    return metric.distances(out).T


def padded(points: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With zeros after the last feature, up to the multiple of four that `costs_to` takes."""
    out = np.zeros((*points.shape[:-1], _padded_size(points.shape[-1])), dtype)
    out[..., : points.shape[-1]] = points
    return out


def _padded_size(features: int) -> int:
    return -(-features // 4) * 4


@inline
def costs_to(columns: np.ndarray, point: np.ndarray, power: int, out: np.ndarray) -> None:
    """Overwrite `out` with each row's cost. `columns` has shape (padded features, rows)."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(0, len(point), 4):
        a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]
        if power == 1:
            for i in range(len(out)):
                out[i] += (abs(columns[j, i] - a) + abs(columns[j + 1, i] - b)) + (
                    abs(columns[j + 2, i] - c) + abs(columns[j + 3, i] - d)
                )
        else:
            for i in range(len(out)):
                p, q = columns[j, i] - a, columns[j + 1, i] - b
                r, s = columns[j + 2, i] - c, columns[j + 3, i] - d
                out[i] += (p * p + q * q) + (r * r + s * s)


@kernel
def assign(work: Pass, starts: int) -> None:
    """One pass over the rows, for the first `starts` sets of centres."""
    rows, weights, centres, power, tile, sums, inertia, labels, costs = work
    features = rows.shape[1]
    for start in range(starts):
        inertia[start] = 0
        for centre in range(sums.shape[1]):
            for j in range(sums.shape[2]):
                sums[start, centre, j] = 0
    for first in range(0, len(rows), _TILE):
        block = rows[first : first + _TILE]
        for j in range(features):
            for i in range(len(block)):
                tile.columns[j, i] = block[i, j]
        if not len(labels):
            _weigh(tile, features, weights[first : first + _TILE])
        for start in range(starts):
            _label(tile, centres[start], power)
            if not len(labels):
                inertia[start] += _add(tile, len(block), features, sums[start])
            else:
                for i in range(len(block)):
                    labels[first + i], costs[first + i] = tile.label[i], tile.lowest[i]


@inline
def _label(tile: _Tile, centres: np.ndarray, power: int) -> None:
    columns, _, cost, lowest, label = tile
    for i in range(_TILE):
        lowest[i], label[i] = np.inf, 0
    for centre in range(len(centres)):
        costs_to(columns, centres[centre], power, cost)
        for i in range(_TILE):
            # `abs` and `&` change nothing, but without them these compile to masked stores,
            # which take most of the time on some processors.
            this, best = cost[i], lowest[i]
            lowest[i] = abs(min(best, this))
            label[i] = (np.uint32(centre) if this < best else label[i]) & np.uint32(0x7FFFFFFF)


@inline
def _weigh(tile: _Tile, features: int, weights: np.ndarray) -> None:
    for i in range(_TILE):
        tile.weighted[i, features] = weights[i] if i < len(weights) else 1.0
    for j in range(features):
        for i in range(_TILE):
            tile.weighted[i, j] = tile.weighted[i, features] * tile.columns[j, i]


@inline
def _add(tile: _Tile, rows: int, features: int, sums: np.ndarray) -> float:
    """Add the rows to their clusters' sums, four columns at a time, and return their cost."""
    width, cost = sums.shape[1], 0.0
    for i in range(rows):
        cost += tile.weighted[i, features] * tile.lowest[i]
        add_four(sums, tile.label[i] * width, tile.weighted, i * width)
    for j in range(4, width, 4):
        for i in range(rows):
            add_four(sums, tile.label[i] * width + j, tile.weighted, i * width + j)
    return cost
