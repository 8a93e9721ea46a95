"""The figures behind the report. Each comes from a bounded sample, and holds no customer id."""

from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd

from segmentation import days
from segmentation.customers.aggregate import Customers
from segmentation.customers.features import measure
from segmentation.kmeans import trials
from segmentation.segments.backtest import RULE_NAMES, Backtest
from segmentation.segments.model import Segment
from segmentation.segments.profiles import Clustering, Labelled

_MAP_POINTS = 1_500
_BACKTEST_CUSTOMERS = 50_000
_FAVOURITES = 5
_LEAST_LIFT = 1.2
_LEAST_BUYERS = 5
_LEAST_SUPPORT = 0.02  # of the segment's customers who are in the sample


def stability(
    customers: Customers, clustering: Clustering, segments: Sequence[Segment], seed: int
) -> list[dict[str, Any]]:
    rows = clustering.scaling.for_fitting(customers.sample.head(trials.TRIAL_ROWS), customers.as_of)
    if len(rows) < len(segments):
        return []
    scores = trials.stability(rows, clustering.centres, clustering.metric, seed).tolist()
    return _by_number(
        [
            {"segment": s.segment, "stability": round(x, 4)}
            for s, x in zip(segments, scores, strict=True)
        ]
    )


def backtest(
    customers: Customers, clustering: Clustering, segments: Sequence[Segment], seed: int
) -> dict[str, Any]:
    """The earlier fit starts from today's centres, so that its segments can keep their names."""
    test = Backtest.of(customers, clustering.scaling.features, _BACKTEST_CUSTOMERS)
    if test is None or len(test.rows) < len(segments):
        return {"verdict": "too_short"}
    ours = test.labels(len(segments), clustering.metric, seed, clustering.centres)
    rules, score = test.rule_labels(), test.score(ours)

    def outcomes(labels: np.ndarray, groups: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        spends = (test.later_spend[labels == label] for label in range(len(groups)))
        return [
            group
            | {
                "customers": len(spend),
                "bought_again": float((spend > 0).mean()),
                "mean_spend": float(spend.mean()),
            }
            for group, spend in zip(groups, spends, strict=True)
            if len(spend)
        ]

    return {
        "verdict": "predictive" if test.is_signal(score) else "not_predictive",
        "cutoff": days.to_date(test.cutoff).isoformat(),
        "days": customers.as_of - test.cutoff,
        "customers": len(test.rows),
        "score": score,
        "rules_score": test.score(rules),
        "segments": _by_number(
            outcomes(ours, [{"segment": s.segment, "name": s.name} for s in segments])
        ),
        "rules": outcomes(rules, [{"name": name} for name in RULE_NAMES]),
    }


def customer_map(
    customers: Customers, clustering: Clustering, labelled: Labelled, segments: Sequence[Segment]
) -> dict[str, Any]:
    """Some customers, the centres, and each feature's percentiles by segment, in real units."""
    features, labels = clustering.scaling.features, labelled.sample_labels
    values = {name: measure(customers.sample, name, customers.as_of) for name in features}
    centres = clustering.scaling.invert(clustering.centres)
    entries = []
    for cluster, segment in enumerate(segments):
        own = np.flatnonzero(labels == cluster)
        if len(own):
            entries.append(
                {
                    "segment": segment.segment,
                    "centre": dict(zip(features, _rough(centres[cluster]), strict=True)),
                    "points": {n: _rough(v[own[own < _MAP_POINTS]]) for n, v in values.items()},
                    "percentiles": {
                        n: _rough(np.percentile(v[own], [5, 25, 50, 75, 95]))
                        for n, v in values.items()
                    },
                }
            )
    return {"customers": min(len(labels), _MAP_POINTS), "segments": _by_number(entries)}


def favourites(
    customers: Customers, labelled: Labelled, segments: Sequence[Segment]
) -> dict[str, Any]:
    """What each segment buys, and where, more than customers at large do."""
    tasks = map(
        dask.delayed(_labelled_purchases), customers.purchases(), customers.parts, labelled.labels
    )
    purchases = pd.concat(dask.compute(*tasks), ignore_index=True)
    found: dict[str, Any] = {"sampled": customers.plan.label_stride > 1, "lines": len(purchases)}
    for label in sorted(set(purchases.columns) - {"key", "cluster"}):
        codes, values = pd.factorize(purchases[label])
        pairs = pd.DataFrame(
            {"cluster": purchases["cluster"], "key": purchases["key"], "value": codes}
        )
        pairs = (
            pairs[(codes >= 0) & (values != "")[codes] & (pairs["cluster"] < len(segments))]
            if len(values)
            else pairs[:0]
        )
        found[label] = _by_number(
            [
                {
                    "segment": segments[int(cluster)].segment,
                    "value": values[int(value)][:120],
                    "customers": int(count),
                    "lift": round(lift, 2),
                }
                for (cluster, value), count, lift in _lifts(pairs.drop_duplicates()).itertuples()
            ]
        )
    return found


def _lifts(pairs: pd.DataFrame) -> pd.DataFrame:
    """Lift is a value's share of a segment's (customer, value) pairs, over its share of all.

    Shares of pairs, because the segment that buys most would otherwise favour everything.
    """
    counts = pairs.groupby(["cluster", "value"]).size()
    by_cluster, by_value = (counts.groupby(level=level).transform("sum") for level in (0, 1))
    expected = by_cluster * by_value / len(pairs)
    buyers = pairs.groupby("cluster")["key"].nunique().reindex(counts.index, level=0)
    table = pd.DataFrame({"customers": counts, "lift": counts / expected})
    # The more products there are, the further one of them will stand out by chance alone.
    surprise = (counts * np.log(counts / expected) - counts + expected) / (
        1 - by_cluster / len(pairs)
    )
    beyond_chance = surprise > np.log(1 + pairs["value"].nunique()) + 1
    supported = counts >= np.maximum(_LEAST_BUYERS, _LEAST_SUPPORT * buyers)
    table = table[supported & beyond_chance & (table["lift"] >= _LEAST_LIFT)]
    return (
        table.sort_values(["lift", "customers"], ascending=False).groupby(level=0).head(_FAVOURITES)
    )


def _labelled_purchases(
    purchases: pd.DataFrame, part: pd.DataFrame, labels: np.ndarray
) -> pd.DataFrame:
    if not len(purchases):
        return purchases.assign(cluster=labels[:0])
    return purchases.assign(
        cluster=labels[np.searchsorted(part["key"].to_numpy(), purchases["key"].to_numpy())]
    )


def _rough(values: np.ndarray) -> list[float]:
    """Three digits are enough to draw, and too few to look a customer up by."""
    return [float(f"{value:.3g}") for value in values.tolist()]


def _by_number(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(entries, key=lambda entry: entry["segment"])
