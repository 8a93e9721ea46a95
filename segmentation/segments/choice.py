"""How many segments a marketer should get."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from segmentation.compute.execution import on_threads
from segmentation.core.errors import InputError
from segmentation.customers.aggregate import Customers
from segmentation.features.catalogue import COUNT, feature
from segmentation.features.scaling import Scaling
from segmentation.kmeans.metrics import Metric
from segmentation.kmeans.trials import TRIAL_ROWS, Trial, separate_groups, try_k
from segmentation.segments.backtest import Backtest, horizon
from segmentation.segments.thresholds import STABLE

AUTO = range(2, 11)
MAX_K = 100
_USABLE = range(4, 8)  # fewer hide real differences; more cannot each get a campaign
_CUSTOMARY = 5
_SMALLEST_SHARE = 0.02
_BLUR = 0.12  # standard deviations
_NEARLY = 0.93
_CUSTOMERS_PER_SEGMENT = 5


@dataclass
class Choice:
    k: int
    reason: str
    trials: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def given(cls, k: int) -> "Choice":
        return cls(k, f"The number of segments was set to {k}.")


def parse_k(k: int | str | range | tuple[int, int]) -> range:
    """`5`, `"3:8"`, `(3, 8)` or `"auto"` as the values to try."""
    try:
        if isinstance(k, range):
            k = (k[0], k[-1])
        ends = (
            [int(end) for end in (k if isinstance(k, tuple) else str(k).split(":", 1))]
            if k != "auto"
            else [AUTO[0], AUTO[-1]]
        )
    except (ValueError, IndexError):
        ends = [0]
    if not 1 <= ends[0] <= ends[-1] <= MAX_K:
        raise InputError(
            f"--k takes auto, a number from 1 to {MAX_K} or a range like 3:8, not {k!r}."
        )
    return range(ends[0], ends[-1] + 1)


def format_k(wanted: range) -> str:
    """The inverse of `parse_k`."""
    if wanted == AUTO:
        return "auto"
    return str(wanted[0]) if len(wanted) == 1 else f"{wanted[0]}:{wanted[-1]}"


def choose_k(
    customers: Customers,
    scaling: Scaling,
    wanted: range,
    metric: Metric,
    seed: int,
    backtest: Backtest | None,
) -> Choice:
    """Try each `wanted` number of segments on the sample, and pick one, with the reason."""
    rows = scaling.for_fitting(customers.sample)
    possible = feasible(rows, wanted, ", ".join(scaling.features))
    if len(wanted) == 1:
        return Choice.given(wanted[0])
    blurred = _blurred(customers, scaling, seed)

    def attempt(k: int) -> tuple[Trial, float | None]:
        testable = backtest and k <= len(backtest.rows)
        score = backtest.score(backtest.labels(k, metric, seed)) if backtest and testable else None
        return try_k(rows, k, metric, seed, blurred), score

    attempts = on_threads([partial(attempt, k) for k in possible])
    trials = [trial for trial, _ in attempts]
    scores = {trial.k: score for trial, score in attempts if score is not None}
    telling = backtest is not None and backtest.is_signal(max(scores.values(), default=0))
    k, reason = _decide(trials, scores if telling else {}, horizon(customers.span))
    return Choice(
        k, reason, [asdict(trial) | {"backtest": scores.get(trial.k)} for trial in trials]
    )


def feasible(rows: np.ndarray, wanted: range, measures: str) -> range:
    """The numbers of segments that there are enough different customers for."""
    if (distinct := _distinct(rows, wanted[-1])) < wanted[0]:
        raise InputError(
            f"{wanted[0]} segments need as many customers who differ in {measures}, and this log "
            f"has {distinct}. Use a longer log or a smaller --k."
        )
    most = min(wanted[-1], distinct, len(rows) // _CUSTOMERS_PER_SEGMENT)
    return range(wanted[0], max(wanted[0], most) + 1)


def _decide(trials: Sequence[Trial], scores: dict[int, float], horizon: int) -> tuple[int, str]:
    """`scores` are the back-test's, and empty where it cannot tell one k from another."""
    groups = separate_groups(trials)
    # Two or three lumps may each hide differences that matter, which the back-test would show.
    if groups and (
        groups >= _USABLE[0] or scores.get(groups, 0) >= 0.85 * max(scores.values(), default=0)
    ):
        return groups, f"Your customers fall into {groups} clearly separate groups."
    nearest_to_usable = min(trials, key=lambda trial: abs(trial.k - _CUSTOMARY))
    usable = [trial for trial in trials if trial.k in _USABLE] or [nearest_to_usable]
    usable = [trial for trial in usable if trial.smallest_share >= _SMALLEST_SHARE] or usable
    steadiest = max(trial.stability for trial in usable)
    stable = [trial.k for trial in usable if trial.stability >= min(STABLE, steadiest)]
    best = max(scores.get(k, 0) for k in stable)
    # Scores are noisy, so five stands unless another number is clearly better.
    good = [k for k in stable if scores.get(k, 0) >= _NEARLY * best]
    k = min(good, key=lambda k: abs(k - _CUSTOMARY))
    merit = f"explain the last {horizon} days' spend about as well as any number of that size"
    if not scores:
        merit = "are a usual choice where, as here, the log cannot show which number predicts best"
    steady = "hold up when customers are resampled, " if steadiest >= STABLE else ""
    return k, (
        "Your customers form a continuum, and the segments are slices of it. "
        f"{k} slices are few enough to act on, {steady}and {merit}."
    )


def _distinct(rows: np.ndarray, enough: int) -> int:
    found = len(np.unique(rows[:1_000], axis=0))
    return found if found >= enough else len(np.unique(rows, axis=0))


def _blurred(customers: Customers, scaling: Scaling, seed: int) -> np.ndarray:
    """Rows without the gaps that mean nothing: those between whole orders, and very narrow ones."""
    sample, rng = customers.sample.head(TRIAL_ROWS), np.random.default_rng(seed)
    columns = []
    for scale in scaling.scales:
        values = sample[scale.feature].to_numpy()
        noise = rng.uniform(-0.5, 0.5, len(values)) if feature(scale.feature).unit == COUNT else 0
        columns.append(scale.apply(values + noise))
    return np.column_stack(columns) + rng.normal(0, _BLUR, (len(sample), len(columns)))
