"""The fit: many starts compete on a small batch, the batch grows, and full passes finish."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segmentation.kmeans import moves, seeding
from segmentation.kmeans.data import Batch, Blocks
from segmentation.kmeans.kernels import nearest
from segmentation.kmeans.medians import Medians
from segmentation.kmeans.sampling import Sample

_GROWTH = 8  # of the batch from one round to the next
_ATTRITION = 4  # of the starts
_CENTRES_PER_MOVE = 12
_LARGEST_BATCH = 1 << 18
_LARGEST_BATCH_VALUES = 1 << 24


class Outcome(NamedTuple):
    """For each start: centres, and the inertia and cluster weights that go with some centres."""

    centres: np.ndarray  # (starts, k, features)
    inertia: np.ndarray  # (starts,)
    weights: np.ndarray  # (starts, k)


# Gives better centres, with the inertia and weights of those that it was given.
Step = Callable[[np.ndarray], Outcome]


@dataclass(frozen=True)
class Settings:
    metric: str = "euclidean"
    init: str | np.ndarray = "k-means++"
    starts: int | None = None  # None: as many as are cheap
    batch_size: int = 4096
    max_iter: int = 100
    tol: float = 1e-4


class Round(NamedTuple):
    rows: int
    starts: int
    costs: list[float]  # the best start's inertia per row, before each step and after the last


class Fit(NamedTuple):
    centres: np.ndarray
    inertia: float  # over all rows, for exactly these centres
    weights: np.ndarray  # of each cluster
    rounds: list[Round]


def fit(data: Blocks, k: int, settings: Settings, rng: np.random.Generator) -> Fit:
    metric, size = settings.metric, max(settings.batch_size, 30 * k)
    sample = Sample(
        data, max(size, min(_LARGEST_BATCH, _LARGEST_BATCH_VALUES // data.features)), rng
    )
    if size < len(data):
        sample.add_far_rows(size, k, metric, rng)
    centres = _seed(sample.batch(size), k, settings, rng)
    rounds: list[Round] = []

    def compete(step: Step, centres: np.ndarray, rows: int, tol: float, max_iter: int) -> Outcome:
        outcome, descent = _descend(step, centres, tol, max_iter)
        rounds.append(Round(rows, len(centres), [inertia / len(data) for inertia in descent]))
        return outcome

    while True:
        batch, last = sample.batch(size), size >= sample.size
        blocks = Blocks.of_batch(batch, len(centres) * k)
        step = _mean_step(blocks, batch, metric) if metric == "euclidean" else _median_step(batch)
        # Descent is slow near a saddle, so the round that picks the winner has to be patient.
        tol = settings.tol / 10 if last else settings.tol
        best = compete(step, centres, min(size, sample.size), tol, settings.max_iter)
        if len(rounds) <= 2 and isinstance(settings.init, str):
            best = _relocated(best, step, batch, settings, rng)
        if last:
            break
        survivors = max(2, -(-rounds[0].starts // _ATTRITION ** len(rounds)))
        mean_cost = best.inertia[0] / best.weights[0].sum()
        centres, size = moves.unlike(best.centres, survivors, mean_cost, metric), size * _GROWTH
    if not sample.is_whole:
        # Medians cannot be merged from blocks. They come from the last batch; one pass scores them.
        passes = settings.max_iter if metric == "euclidean" else 0
        step = _mean_step(data, batch, metric)
        best = compete(step, best.centres[:1], len(data), settings.tol, passes)
    return Fit(best.centres[0], float(best.inertia[0]), best.weights[0], rounds)


def fit_rows(rows: np.ndarray, k: int, settings: Settings, rng: np.random.Generator) -> Fit:
    return fit(Blocks.of_batch(Batch(rows), k), k, settings, rng)


def _seed(batch: Batch, k: int, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    if not isinstance(settings.init, str):
        return np.array(settings.init, np.float64)[None]
    starts = settings.starts or int(np.clip(4_000 // (k * batch.rows.shape[1]), 3, 24))
    if settings.init == "random":
        return seeding.random_rows(batch, k, starts, rng)
    return seeding.plus_plus(batch, k, starts, settings.metric, rng)


def _descend(
    step: Step, centres: np.ndarray, tol: float, max_iter: int
) -> tuple[Outcome, list[float]]:
    """Step each start until it gains less than `tol` of its inertia.

    Gives the starts from best to worst, and the inertia of the best along its way.
    """
    centres, weights = centres.copy(), np.empty(centres.shape[:2])
    inertia = np.full(len(centres), np.inf)
    active, history = np.arange(len(centres)), []
    for iteration in range(max_iter + 1):
        improved, current, weights[active] = step(centres[active])
        gaining = inertia[active] - current > tol * current
        inertia[active] = current
        history.append(dict(zip(active.tolist(), current.tolist(), strict=True)))
        active = active[gaining]
        if not len(active) or iteration == max_iter:
            break
        centres[active] = improved[gaining]
    order = np.argsort(inertia, kind="stable")
    descent = [seen[order[0]] for seen in history if order[0] in seen]
    return Outcome(centres[order], inertia[order], weights[order]), descent


def _relocated(
    best: Outcome, step: Step, batch: Batch, settings: Settings, rng: np.random.Generator
) -> Outcome:
    """With many clusters every start misplaces a few centres. Move those while that helps."""
    count = (best.centres.shape[1] + 8) // _CENTRES_PER_MOVE
    while count:
        moved = moves.relocate(best.centres[0], count, batch, settings.metric, rng)
        tried, _ = _descend(step, moved[None], settings.tol, settings.max_iter)
        if tried.inertia[0] < best.inertia[0] * (1 - settings.tol):
            best = Outcome(
                *map(np.concatenate, zip(tried, (part[1:] for part in best), strict=True))
            )
        else:
            count //= 2
    return best


def _mean_step(blocks: Blocks, batch: Batch, metric: str) -> Step:
    def step(centres: np.ndarray) -> Outcome:
        totals, weights, inertia = blocks.sums(centres, metric)
        empty = weights == 0
        means = totals / np.where(empty, 1, weights)[:, :, None]
        for start in np.flatnonzero(empty.any(axis=1)):
            seeding.reseed(means[start], empty[start], batch, metric)
        return Outcome(means, inertia, weights)

    return step


def _median_step(batch: Batch) -> Step:
    medians = Medians(batch)

    def step(centres: np.ndarray) -> Outcome:
        outcome = Outcome(
            np.empty_like(centres), np.empty(len(centres)), np.empty(centres.shape[:2])
        )
        for start, own in enumerate(centres):
            labels, costs = nearest(batch.rows, own, "manhattan")
            outcome.inertia[start] = (costs * medians.weights).sum()
            outcome.centres[start], outcome.weights[start] = medians.by_label(labels, len(own))
            seeding.reseed(outcome.centres[start], outcome.weights[start] == 0, batch, "manhattan")
        return outcome

    return step
