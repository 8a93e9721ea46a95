"""Distances, on one block of rows in memory."""

from typing import NamedTuple

import numpy as np

from segmentation.jit import inline, kernel, read_only

METRICS = ("euclidean", "manhattan")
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


def cluster_sums(
    rows: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, metric: str
) -> Sums:
    """`centres` has shape (starts, k, features)."""
    starts, k, features = centres.shape
    sums, inertia = padded(np.zeros((starts, k, features + 1)), np.dtype(float)), np.zeros(starts)
    _run(
        rows,
        weights,
        centres,
        metric,
        sums,
        inertia,
        np.empty(0, np.int32),
        np.empty(0, rows.dtype),
    )
    return Sums(sums[:, :, :features], sums[:, :, features], inertia)


def nearest(rows: np.ndarray, centres: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre (the first on a tie) and cost (squared or Manhattan distance)."""
    labels, costs = np.empty(len(rows), np.int32), np.empty(len(rows), rows.dtype)
    _run(rows, None, centres[None], metric, np.empty((0, 0, 0)), np.empty(0), labels, costs)
    return labels, costs


def distances(rows: np.ndarray, points: np.ndarray, metric: str) -> np.ndarray:
    """Shape (rows, points)."""
    out = np.empty((len(points), len(rows)), rows.dtype)
    for index in range(len(points)):
        out[index] = nearest(rows, points[index : index + 1], metric)[1]
    return (np.sqrt(out, out=out) if metric == "euclidean" else out).T


def padded(points: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With zeros after the last feature, up to the multiple of four that `costs_to` takes."""
    out = np.zeros((*points.shape[:-1], -(-points.shape[-1] // 4) * 4), dtype)
    out[..., : points.shape[-1]] = points
    return out


def _run(
    rows: np.ndarray,
    weights: np.ndarray | None,
    centres: np.ndarray,
    metric: str,
    sums: np.ndarray,
    inertia: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    rows = read_only(np.ascontiguousarray(rows))
    weights = read_only(_NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, float))
    centres = padded(centres, rows.dtype)
    tile = _Tile(
        np.zeros((centres.shape[2], _TILE), rows.dtype),
        np.zeros((_TILE, sums.shape[2])),
        np.empty(_TILE, rows.dtype),
        np.empty(_TILE, rows.dtype),
        np.empty(_TILE, np.uint32),
    )
    _assign(rows, weights, centres, metric == "manhattan", tile, sums, inertia, labels, costs)


@inline
def costs_to(columns: np.ndarray, point: np.ndarray, manhattan: bool, out: np.ndarray) -> None:
    """Overwrite `out` with each row's cost. `columns` has shape (padded features, rows)."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(0, len(point), 4):
        a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]
        if manhattan:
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
def _assign(
    rows: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    manhattan: bool,
    tile: _Tile,
    sums: np.ndarray,
    inertia: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Add to `sums` and `inertia` if they have room, and otherwise fill `labels` and `costs`."""
    features = rows.shape[1]
    for first in range(0, len(rows), _TILE):
        block = rows[first : first + _TILE]
        for j in range(features):
            for i in range(len(block)):
                tile.columns[j, i] = block[i, j]
        if len(sums):
            _weigh(tile, features, weights[first : first + _TILE])
        for start in range(len(centres)):
            _label(tile, centres[start], manhattan)
            if len(sums):
                inertia[start] += _add(tile, len(block), features, sums[start])
            else:
                for i in range(len(block)):
                    labels[first + i], costs[first + i] = tile.label[i], tile.lowest[i]


@inline
def _label(tile: _Tile, centres: np.ndarray, manhattan: bool) -> None:
    columns, _, cost, lowest, label = tile
    for i in range(_TILE):
        lowest[i], label[i] = np.inf, 0
    for centre in range(len(centres)):
        costs_to(columns, centres[centre], manhattan, cost)
        for i in range(_TILE):
            closer = cost[i] < lowest[i]
            label[i] = np.uint32(centre) if closer else label[i]
            lowest[i] = cost[i] if closer else lowest[i]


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
    weighted, cost = tile.weighted, 0.0
    for j in range(0, sums.shape[1], 4):
        for i in range(rows):
            own = tile.label[i]
            a, b = sums[own, j] + weighted[i, j], sums[own, j + 1] + weighted[i, j + 1]
            c, d = sums[own, j + 2] + weighted[i, j + 2], sums[own, j + 3] + weighted[i, j + 3]
            sums[own, j], sums[own, j + 1], sums[own, j + 2], sums[own, j + 3] = a, b, c, d
            if j == 0:
                cost += weighted[i, features] * tile.lowest[i]
    return cost
