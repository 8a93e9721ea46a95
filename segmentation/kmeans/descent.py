"""Stepping several starts at once, each until it stops gaining."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.compute.execution import on_threads
from segmentation.core.jit import kernel
from segmentation.kmeans.blocks import Batch, Blocks
from segmentation.kmeans.kernels import Pass, assign, nearest
from segmentation.kmeans.medians import Medians
from segmentation.kmeans.metrics import Metric
from segmentation.kmeans.seeding import reseed

_STEPS_PER_CALL = 128
_WORTH_THREADS = 400_000  # rows × centres of all the starts


class Outcome(NamedTuple):
    """For each start: centres, and the inertia and cluster weights that go with some centres."""

    centres: np.ndarray  # (starts, k, features)
    inertia: np.ndarray  # (starts,)
    weights: np.ndarray  # (starts, k)

    @classmethod
    def like(cls, centres: np.ndarray) -> "Outcome":
        return cls(
            np.array(centres, order="C"), np.full(len(centres), np.inf), np.empty(centres.shape[:2])
        )


class Step(NamedTuple):
    # Gives better centres, with the inertia and weights of those that it was given.
    take: Callable[[np.ndarray], Outcome]
    metric: Metric
    small_batch: Batch | None = None  # if a step only takes the means of these few rows


class _Descent(NamedTuple):
    reached: Outcome
    steps: np.ndarray  # that each start has taken
    active: np.ndarray  # begins with the starts that are still gaining
    tol: float
    max_iter: int
    stride: float


def descend(
    step: Step, centres: np.ndarray, tol: float, max_iter: int, stride: float = 1
) -> tuple[Outcome, list[float]]:
    """Step each start until it gains less than `tol` of its inertia.

    Centres move `stride` times as far as the step says. Under 2, that still never raises the
    inertia of means, and it crosses a flat valley sooner.
    Gives the starts from best to worst, and the inertia of the best along its way.
    """
    work = len(step.small_batch.rows) * centres.shape[1] if step.small_batch else 0
    groups = np.array_split(
        centres, min(len(centres), 2 if work * len(centres) > _WORTH_THREADS else 1)
    )
    found = on_threads([partial(_descend, step, group, tol, max_iter, stride) for group in groups])
    reached = Outcome(*map(np.concatenate, zip(*(outcome for outcome, _ in found), strict=True)))
    order = np.argsort(reached.inertia, kind="stable")
    ways = [way for _, own in found for way in own]
    return Outcome(*(part[order] for part in reached)), ways[order[0]].tolist()


def _descend(
    step: Step, centres: np.ndarray, tol: float, max_iter: int, stride: float
) -> tuple[Outcome, list[np.ndarray]]:
    count, reached = len(centres), Outcome.like(centres)
    descent = _Descent(
        reached, np.zeros(count, int), np.arange(count), float(tol), int(max_iter), float(stride)
    )
    history: list[np.ndarray] = []
    while count:
        if step.small_batch:  # where Python would take longer than the steps themselves
            work = Pass.of(*step.small_batch, centres, step.metric)
            trail = np.empty((_STEPS_PER_CALL, len(centres)))
            stepped, on_sphere = Outcome.like(centres), step.metric.on_sphere
            count = _step_means(descent, count, work, on_sphere, stepped, trail)
            history += list(trail[: descent.steps.max() - len(history)])
        if count:
            stepped = step.take(reached.centres[descent.active[:count]])
            count = _record(descent, count, Outcome(*map(np.ascontiguousarray, stepped)))
            history.append(reached.inertia.copy())
    return reached, [
        way[:steps] for way, steps in zip(np.array(history).T, descent.steps, strict=True)
    ]


def mean_step(blocks: Blocks, batch: Batch, metric: Metric) -> Step:
    """Means over `blocks`. A cluster that they leave empty starts again from a row of `batch`."""

    def take(centres: np.ndarray) -> Outcome:
        totals, weights, inertia = blocks.sums(centres, metric)
        empty = weights == 0
        means = metric.prepared(totals / np.where(empty, 1, weights)[:, :, None])
        for start in np.flatnonzero(empty.any(axis=1)):
            reseed(means[start], empty[start], batch, metric)
        return Outcome(means, inertia, weights)

    return Step(take, metric, batch if blocks.rows[0] is batch.rows else None)


def median_step(batch: Batch, metric: Metric) -> Step:
    """A step that moves each centre to the median of its rows in `batch`."""
    medians = Medians(batch)

    def take(centres: np.ndarray) -> Outcome:
        outcome = Outcome.like(centres)
        for start, own in enumerate(centres):
            labels, costs = nearest(batch.rows, own, metric)
            outcome.inertia[start] = (costs * medians.weights).sum()
            outcome.centres[start], outcome.weights[start] = medians.by_label(labels, len(own))
            reseed(outcome.centres[start], outcome.weights[start] == 0, batch, metric)
        return outcome

    return Step(take, metric)


@kernel
def _record(descent: _Descent, count: int, stepped: Outcome) -> int:
    """Take in a step of the first `count` active starts, and return how many of them go on."""
    reached, steps, active, tol, max_iter, stride = descent
    _, k, features = reached.centres.shape
    going = 0
    for place in range(count):
        start, inertia = active[place], stepped.inertia[place]
        gaining = reached.inertia[start] - inertia > tol * inertia and steps[start] < max_iter
        reached.inertia[start], steps[start] = inertia, steps[start] + 1
        for centre in range(k):
            reached.weights[start, centre] = stepped.weights[place, centre]
            for j in range(features if gaining else 0):
                target = stepped.centres[place, centre, j]
                beyond = (stride - 1) * (target - reached.centres[start, centre, j])
                reached.centres[start, centre, j] = target + beyond * (steps[start] > 2)
        active[going] = start
        going += gaining
    return going


@kernel
def _step_means(
    descent: _Descent, count: int, work: Pass, on_sphere: bool, stepped: Outcome, trail: np.ndarray
) -> int:
    """Step until all have stopped, `trail` is full of inertias, or a cluster would be empty.

    Returns how many starts go on.
    """
    reached = descent.reached
    starts, k, features = reached.centres.shape
    for step in range(len(trail)):
        for place in range(count):
            for centre in range(k):
                for j in range(features):
                    work.centres[place, centre, j] = reached.centres[
                        descent.active[place], centre, j
                    ]
        assign(work, count)
        for place in range(count):
            stepped.inertia[place] = work.inertia[place]
            for centre in range(k):
                weight = stepped.weights[place, centre] = work.sums[place, centre, features]
                if on_sphere and weight:
                    squares = 0.0
                    for j in range(features):
                        squares += work.sums[place, centre, j] * work.sums[place, centre, j]
                    weight = np.sqrt(squares)
                if weight == 0:
                    return count
                for j in range(features):
                    stepped.centres[place, centre, j] = work.sums[place, centre, j] / weight
        count = _record(descent, count, stepped)
        for start in range(starts):
            trail[step, start] = reached.inertia[start]
        if not count:
            break
    return count
