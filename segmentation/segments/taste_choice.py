"""Whether customers have tastes that last, and how many segments by product they bear."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segmentation.compute.execution import on_threads
from segmentation.core import days
from segmentation.core.keys import KeyIndex, scatter
from segmentation.customers.aggregate import Customers
from segmentation.customers.baskets import Baskets
from segmentation.features.tastes import Tastes
from segmentation.kmeans.fitting import fit_rows
from segmentation.kmeans.kernels import nearest
from segmentation.kmeans.metrics import COSINE
from segmentation.kmeans.trials import TRIAL_ROWS, Trial, quick, try_k
from segmentation.segments.backtest import horizon
from segmentation.segments.choice import Choice, feasible
from segmentation.segments.thresholds import STABLE
from segmentation.transactions.labels import PRODUCT

_TOP, _SHARE_OF_CATALOGUE = 20, 8  # a segment's favourites: so many, or one in so many
_LINES = 1_500_000
_FEWEST_PAIRS = 200
_LEAST_LIFT, _BEYOND_CHANCE = 0.1, 4  # the second in standard errors
_SMALLEST_SHARE, _NEARLY = 0.03, 0.9


class Score(NamedTuple):
    lift: float  # held-back purchases of the segments' favourites, over those of everyone's mix
    gain: float  # the same, as a difference
    is_clear: bool


@dataclass(frozen=True)
class TasteTest:
    """Sampled customers' tastes from some purchases, and the purchases that were held back.

    Those are the last `days`, or in a log too short for that, half of each customer's products.
    """

    cutoff: int
    days: int
    rows: np.ndarray
    has_taste: np.ndarray
    known: Baskets
    held_back: Baskets  # with the same `keys`, and -1 for other products

    @classmethod
    def of(cls, customers: Customers, sample: Baskets) -> "TasteTest | None":
        """None if there is too little to test on."""
        size = min(customers.labelled_sample_size(_LINES), TRIAL_ROWS)
        held = horizon(customers.span)
        cutoff, found = customers.as_of - held, None
        if held:
            known = customers.sample_baskets(PRODUCT, size, until=cutoff)
            found = cls._of(
                cutoff, held, known, customers.sample_baskets(PRODUCT, size, cutoff + 1)
            )
        if found is None:
            half = (
                scatter(sample.keys[sample.items] + (sample.owners.astype(np.int64) << 40)) % 2 > 0
            )
            found = cls._of(customers.as_of, 0, sample.where(half), sample.where(~half))
        return found

    @classmethod
    def _of(cls, cutoff: int, held: int, known: Baskets, later: Baskets) -> "TasteTest | None":
        if (tastes := Tastes.fit(known, lambda keys: [])) is None:
            return None
        located = tastes.locate(known)
        has_taste = tastes.has_taste(located)
        later = later.where(has_taste[later.owners])
        if len(later.items) < _FEWEST_PAIRS:
            return None
        later = later._replace(items=KeyIndex(known.keys).find(later.keys).take(later.items))
        known = known.where(has_taste[known.owners])
        return cls(
            cutoff,
            held,
            tastes.for_fitting(located),
            has_taste,
            known,
            later.where(later.items >= 0),
        )

    def score(self, k: int, seed: int) -> Score:
        """Make `k` segments, and see how much of their favourite products they bought later."""
        k, labels = min(k, len(self.rows)), np.zeros(len(self.has_taste), np.int64)
        centres = fit_rows(self.rows, k, quick(COSINE), np.random.default_rng(seed)).centres
        labels[self.has_taste] = nearest(self.rows, centres, COSINE)[0]
        width = len(self.known.keys)

        def beside_expected(baskets: Baskets) -> tuple[np.ndarray, np.ndarray]:
            cells = np.repeat(labels * width, np.diff(baskets.offsets)) + baskets.items
            counts = np.bincount(cells, baskets.counts, k * width).reshape(k, width)
            return counts, np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), 1))

        before, usual = beside_expected(self.known)
        count = min(_TOP, -(-width // _SHARE_OF_CATALOGUE))
        telling = (before - usual) / np.sqrt(usual + 1)
        favoured = np.arange(k)[:, None], np.argpartition(-telling, count - 1)[:, :count]
        later, expected = (float(each[favoured].sum()) for each in beside_expected(self.held_back))
        # One customer may buy a product many times, so chance has more play than in a plain count.
        repeats = np.square(self.held_back.counts, dtype=float).sum() / max(
            self.held_back.counts.sum(), 1
        )
        is_clear = later - expected > max(
            _LEAST_LIFT * expected, _BEYOND_CHANCE * np.sqrt(expected * repeats + 1)
        )
        return Score(round(later / max(expected, 1), 4), later - expected, bool(is_clear))

    def summary(self, k: int, seed: int) -> dict[str, Any]:
        score = self.score(k, seed)
        return {
            "verdict": "predictive" if score.is_clear else "not_predictive",
            "cutoff": days.to_text(self.cutoff),
            "days": self.days,
            "customers": len(self.rows),
            "lift": score.lift,
        }


def choose_k_by_taste(rows: np.ndarray, wanted: range, seed: int, test: TasteTest | None) -> Choice:
    possible = feasible(rows, wanted, "what they buy")
    if len(wanted) == 1:
        return Choice.given(wanted[0])

    def attempt(k: int) -> tuple[Trial, Score | None]:
        return try_k(rows, k, COSINE, seed), test.score(k, seed) if test else None

    attempts = on_threads([partial(attempt, k) for k in possible])
    listed = [asdict(trial) | {"backtest": score and score.lift} for trial, score in attempts]
    gains = {trial.k: score.gain for trial, score in attempts if score and score.is_clear}
    if test and not gains:
        reason = (
            "This log shows no tastes: however they were split by product, customers went on to "
            "buy much the same things. So the customers are left as one segment."
        )
        return Choice(1, reason, listed)
    return Choice(*_decide([trial for trial, _ in attempts], gains), listed)


def _decide(trials: Sequence[Trial], gains: dict[int, float]) -> tuple[int, str]:
    usable = [trial for trial in trials if trial.k in gains] or list(trials)
    usable = [trial for trial in usable if trial.smallest_share >= _SMALLEST_SHARE] or usable
    steadiest = max(usable, key=lambda trial: trial.stability)
    if not gains:
        return steadiest.k, (
            f"{steadiest.k} segments hold up best when customers are resampled. There are too few "
            "purchases to test whether they predict anything."
        )
    stable = [trial for trial in usable if trial.stability >= min(STABLE, steadiest.stability)]
    best = max(gains[trial.k] for trial in stable)
    good = [trial for trial in stable if gains[trial.k] >= _NEARLY * best]
    k = max(good, key=lambda trial: (round(trial.stability, 2), trial.k)).k
    return k, (
        f"{k} segments foretell other purchases about as well as any number that we tried, and "
        "of those hold up best when customers are resampled."
    )
