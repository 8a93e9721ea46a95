"""Distances, on one block of rows in memory."""

from typing import NamedTuple

import numpy as np

from segmentation.jit import inline, kernel

METRICS = ("euclidean", "manhattan")
_TILE = 256  # rows that are turned column-major at a time, so that the loops over them vectorise
_NO_WEIGHTS = np.empty(0)


class Sums(NamedTuple):
    """What a pass yields for each of several starts. Sums of different blocks add up."""

    totals: np.ndarray  # (starts, k, features)
    weights: np.ndarray  # (starts, k)
    inertia: np.ndarray  # (starts,)


def cluster_sums(
    rows: np.ndarray, weights: np.ndarray | None, centres: np.ndarray, metric: str
) -> Sums:
    """`centres` has shape (starts, k, features)."""
    starts, k, features = centres.shape
    sums = np.zeros((starts, k, features + 2))
    _run(rows, weights, centres, metric, sums, np.empty(0, np.int32), np.empty(0, rows.dtype))
    return Sums(sums[:, :, :features], sums[:, :, features], sums[:, :, features + 1].sum(axis=1))


def nearest(rows: np.ndarray, centres: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, the first on a tie, and its cost: squared or Manhattan distance."""
    labels, costs = np.empty(len(rows), np.int32), np.empty(len(rows), rows.dtype)
    _run(rows, None, centres[None], metric, np.empty((0, 0, 0)), labels, costs)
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
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    rows = np.ascontiguousarray(rows).view()
    weights = (_NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, np.float64)).view()
    rows.flags.writeable = weights.flags.writeable = False  # one compiled version serves all
    centres = padded(centres, rows.dtype)
    tile = np.zeros((centres.shape[2], _TILE), rows.dtype)
    work, best = np.empty((2, _TILE), rows.dtype), np.empty(_TILE, np.int32)
    _assign(rows, weights, centres, metric == "manhattan", tile, work, best, sums, labels, costs)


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
    tile: np.ndarray,
    work: np.ndarray,
    best: np.ndarray,
    sums: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Add to `sums` (features, then weight, then cost) if it has room, else fill the last two."""
    features = rows.shape[1]
    cost, lowest = work[0], work[1]
    for first in range(0, len(rows), _TILE):
        block = rows[first : first + _TILE]
        for j in range(features):
            for i in range(len(block)):
                tile[j, i] = block[i, j]
        for start in range(len(centres)):
            for i in range(_TILE):
                lowest[i], best[i] = np.inf, 0
            for centre in range(centres.shape[1]):
                costs_to(tile, centres[start, centre], manhattan, cost)
                for i in range(_TILE):
                    closer = cost[i] < lowest[i]
                    best[i] = np.int32(centre) if closer else best[i]
                    lowest[i] = cost[i] if closer else lowest[i]
            if len(sums) == 0:
                for i in range(len(block)):
                    labels[first + i], costs[first + i] = best[i], lowest[i]
                continue
            own = sums[start]
            for i in range(len(block)):
                weight = weights[first + i] if len(weights) else 1.0
                label = np.uint32(best[i])
                for j in range(features):
                    own[label, j] += weight * block[i, j]
                own[label, features] += weight
                own[label, features + 1] += weight * lowest[i]
