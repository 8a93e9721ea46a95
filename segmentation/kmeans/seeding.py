"""Where centres start, and where an empty one starts again."""

import numpy as np

from segmentation.core.jit import kernel
from segmentation.kmeans.blocks import Batch
from segmentation.kmeans.kernels import costs_to, nearest, padded
from segmentation.kmeans.metrics import Metric


def plus_plus(
    batch: Batch, k: int, starts: int, metric: Metric, rng: np.random.Generator
) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007). Shape (starts, k, features)."""
    columns = np.ascontiguousarray(padded(batch.rows, batch.rows.dtype).T)
    draws = rng.random((starts, k, 2 + int(np.log(k))))
    chosen = np.empty((starts, k), np.intp)
    work = np.empty((3, len(batch.rows)), columns.dtype)
    point = np.empty(len(columns), columns.dtype)
    weights = batch.each_weight()
    _plus_plus(columns, weights, metric.power, draws, work, point, np.empty_like(weights), chosen)
    return batch.rows[chosen].astype(np.float64)


def random_rows(batch: Batch, k: int, starts: int, rng: np.random.Generator) -> np.ndarray:
    with np.errstate(divide="ignore"):
        waits = rng.exponential(size=(starts, len(batch.rows))) / batch.each_weight()
    return batch.rows[np.argsort(waits)[:, :k]].astype(np.float64)


def reseed(centres: np.ndarray, empty: np.ndarray, batch: Batch, metric: Metric) -> None:
    """Move each empty centre to the row that the others serve worst. Overwrites `centres`."""
    placed = ~empty
    for centre in np.flatnonzero(empty):
        costs = nearest(batch.rows, centres[placed], metric)[1] * batch.each_weight()
        centres[centre], placed[centre] = batch.rows[costs.argmax()], True


@kernel
def _plus_plus(
    columns: np.ndarray,
    weights: np.ndarray,
    power: int,
    draws: np.ndarray,
    work: np.ndarray,
    point: np.ndarray,
    running: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Fill `chosen` with row numbers. Each centre is the best of a few drawn by their cost."""
    lowest, trial, winner = work[0], work[1], work[2]
    rows = len(weights)
    for start in range(len(draws)):
        for i in range(rows):
            lowest[i] = np.inf
        for centre in range(draws.shape[1]):
            total = 0.0
            for i in range(rows):
                total += weights[i] * (lowest[i] if centre else 1.0)
                running[i] = total
            best = np.inf
            for draw in range(draws.shape[2] if centre else 1):
                row, above = 0, rows - 1
                while row < above:
                    middle = (row + above) // 2
                    if running[middle] > draws[start, centre, draw] * total:
                        above = middle
                    else:
                        row = middle + 1
                for j in range(len(point)):
                    point[j] = columns[j, row]
                costs_to(columns, point, power, trial)
                cost = 0.0
                for i in range(rows):
                    cost += weights[i] * min(trial[i], lowest[i])
                if cost < best or draw == 0:
                    best, chosen[start, centre] = cost, row
                    trial, winner = winner, trial
            for i in range(rows):
                lowest[i] = abs(min(winner[i], lowest[i]))  # see `kernels._label`
