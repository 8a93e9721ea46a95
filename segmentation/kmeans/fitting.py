"""The fit: many starts compete on a small batch, the batch grows, and full passes finish."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segmentation.kmeans import moves, seeding
from segmentation.kmeans.blocks import Batch, Blocks, origin_for
from segmentation.kmeans.descent import Outcome, Step, descend, mean_step, median_step
from segmentation.kmeans.metrics import EUCLIDEAN, Metric
from segmentation.kmeans.sampling import Sample

_GROWTH = 8  # of the batch from one round to the next
_ATTRITION = 4  # of the starts
_FINALISTS = 3  # that a pass over all the rows chooses among
_STRIDE = 1.8
_DOUBT = 3  # over the root of a batch's size: how far off its ranking of two starts may be
_CENTRES_PER_MOVE = 12
_LARGEST_BATCH = 1 << 18
_LARGEST_BATCH_VALUES = 1 << 24


@dataclass(frozen=True)
class Settings:
    metric: Metric = EUCLIDEAN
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


def fit(
    data: Blocks, k: int, settings: Settings, rng: np.random.Generator, is_shifted: bool = False
) -> Fit:
    """Fit `k` centres to `data`. The result does not depend on how its rows lie in blocks."""
    metric, size = settings.metric, max(settings.batch_size, 30 * k)
    sample = Sample(
        data, max(size, min(_LARGEST_BATCH, _LARGEST_BATCH_VALUES // data.features)), rng
    )
    if not is_shifted and (origin := origin_for(sample.uniform.rows, metric)).any():
        init = settings.init if isinstance(settings.init, str) else settings.init - origin
        found = fit(data.less(origin), k, replace(settings, init=init), rng, is_shifted=True)
        return found._replace(centres=found.centres + origin)
    if size < len(data):
        sample.add_far_rows(size, k, metric, rng)
    centres = _seed(sample.batch(size), k, settings, rng)
    rounds: list[Round] = []
    takes_means = metric.centre == "mean"

    def compete(step: Step, centres: np.ndarray, rows: int, tol: float, max_iter: int) -> Outcome:
        is_rough = rows < len(data) and metric == EUCLIDEAN  # the last steps must end on the means
        outcome, descent = descend(step, centres, tol, max_iter, _STRIDE if is_rough else 1)
        rounds.append(Round(rows, len(centres), [inertia / len(data) for inertia in descent]))
        return outcome

    while True:
        batch, last = sample.batch(size), size >= sample.size
        blocks = Blocks.of_batch(batch, len(centres) * k)
        step = mean_step(blocks, batch, metric) if takes_means else median_step(batch, metric)
        if rounds:
            survivors = max(2, round(rounds[0].starts / _ATTRITION ** len(rounds)))
            centres = _best(step, centres, survivors)
        # Descent is slow near a saddle, so the round that picks the winner has to be patient.
        tol = settings.tol / 10 if last else settings.tol
        best = compete(step, centres, min(size, sample.size), tol, settings.max_iter)
        if len(rounds) <= 2 and isinstance(settings.init, str):
            best = _relocated(best, step, batch, settings, rng)
        if last:
            break
        centres, size = _contenders(best, len(batch.rows), metric), size * _GROWTH
    if not sample.is_complete:
        # Medians cannot be merged from blocks. They come from the last batch; one pass scores them.
        passes = settings.max_iter if takes_means else 0
        step = mean_step(data, batch, metric)
        centres = _contenders(best, len(batch.rows), metric)
        if takes_means:
            centres = _best(step, centres[:_FINALISTS], 1)
        best = compete(step, centres[:1], len(data), settings.tol, passes)
    return Fit(best.centres[0], float(best.inertia[0]), best.weights[0], rounds)


def fit_rows(rows: np.ndarray, k: int, settings: Settings, rng: np.random.Generator) -> Fit:
    return fit(Blocks.of_batch(Batch(rows), k), k, settings, rng)


def _contenders(best: Outcome, rows: int, metric: Metric) -> np.ndarray:
    """The unlike starts that a batch of so many rows cannot tell from its best."""
    is_close = best.inertia <= best.inertia[0] * (1 + _DOUBT / np.sqrt(rows))
    return moves.unlike(best.centres[is_close], best.inertia[0] / best.weights[0].sum(), metric)


def _best(step: Step, centres: np.ndarray, count: int) -> np.ndarray:
    """One step on the next batch ranks starts far better than the batch they were fitted to."""
    if len(centres) <= count:
        return centres
    scored = step.take(centres)
    return scored.centres[np.argsort(scored.inertia, kind="stable")[:count]]


def _seed(batch: Batch, k: int, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    if not isinstance(settings.init, str):
        return settings.metric.prepared(np.array(settings.init, np.float64))[None]
    starts = settings.starts or int(np.clip(4_000 // (k * batch.rows.shape[1]), 3, 48))
    if settings.init == "random":
        return seeding.random_rows(batch, k, starts, rng)
    return seeding.plus_plus(batch, k, starts, settings.metric, rng)


def _relocated(
    best: Outcome, step: Step, batch: Batch, settings: Settings, rng: np.random.Generator
) -> Outcome:
    """With many clusters every start misplaces a few centres. Move those while that helps."""
    count = (best.centres.shape[1] + 8) // _CENTRES_PER_MOVE
    while count:
        moved = moves.relocate(best.centres[0], count, batch, settings.metric, rng)
        tried, _ = descend(step, moved[None], settings.tol, settings.max_iter)
        if tried.inertia[0] < best.inertia[0] * (1 - settings.tol):
            best = Outcome(
                *map(np.concatenate, zip(tried, (part[1:] for part in best), strict=True))
            )
        else:
            count //= 2
    return best
