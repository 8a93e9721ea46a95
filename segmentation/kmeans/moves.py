"""Two ways out of a local optimum: keep unlike starts alive, and move centres a long way."""

import numpy as np

from segmentation.kmeans.blocks import Batch
from segmentation.kmeans.kernels import nearest
from segmentation.kmeans.metrics import Metric

_ALIKE = 0.1  # of the mean cost of a row


def unlike(centres: np.ndarray, mean_cost: float, metric: Metric) -> np.ndarray:
    """The starts that differ from those before them.

    A small batch can rank two optima wrongly, so copies of its favourite must not crowd out
    the other.
    """
    kept = []
    while len(centres):
        kept.append(centres[0])
        others = centres[1:]
        costs = nearest(others.reshape(-1, centres.shape[2]), centres[0], metric)[1]
        centres = others[costs.reshape(others.shape[:2]).max(axis=1) > _ALIKE * mean_cost]
    return np.array(kept)


def relocate(
    centres: np.ndarray, count: int, batch: Batch, metric: Metric, rng: np.random.Generator
) -> np.ndarray:
    """Take the `count` centres that a neighbour would best replace to the costliest clusters."""
    labels, costs = nearest(batch.rows, centres, metric)
    weights, k = batch.each_weight(), len(centres)
    sizes = np.bincount(labels, weights, k)
    squares = (centres**2).sum(axis=1)
    loss = sizes[:, None] * (squares[:, None] + squares - 2 * centres @ centres.T)
    np.fill_diagonal(loss, np.inf)
    moved = centres.copy()
    for costly in np.argsort(-np.bincount(labels, weights * costs, k))[:count]:
        members = np.flatnonzero(labels == costly)
        loss[costly] = np.inf
        spare, neighbour = np.unravel_index(loss.argmin(), loss.shape)
        if len(members) and np.isfinite(loss[spare, neighbour]):
            loss[[spare, neighbour]] = loss[:, spare] = np.inf
            nudge = (batch.rows[rng.choice(members)] - centres[costly]) / 10
            moved[spare], moved[costly] = centres[costly] + nudge, centres[costly] - nudge
    return moved
