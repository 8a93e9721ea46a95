"""How the customers have changed month by month, from the orders of a sample of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from segmentation.core import days
from segmentation.customers.aggregate import Customers
from segmentation.customers.baskets import baskets
from segmentation.customers.buckets import HISTORY_SIZE, Measure, describe
from segmentation.customers.orders import Orders
from segmentation.customers.totals import snapshot
from segmentation.features.tastes import Tastes
from segmentation.segments.model import Clustering, Segment
from segmentation.segments.outputs import by_number
from segmentation.transactions.labels import PRODUCT

_COHORTS = 12
_TREND_CUSTOMERS, _MONTHS_BACK = 10_000, 6


def cohorts(customers: Customers) -> dict[str, Any]:
    """By month of first order: the customers, and how many ordered in each later whole month."""
    last = int(_months(np.array(customers.as_of + 1))) - 1
    size = min(len(customers.sample), HISTORY_SIZE)
    counts = np.add.reduce(customers.map_sample_orders([partial(_cohort_counts, last)], size)[0])
    rows = [
        {
            "month": str(np.datetime64(last - age, "M")),
            "customers": int(counts[age, 0]),
            "returned": counts[age, 1 : age + 1].tolist(),
        }
        for age in range(_COHORTS, 0, -1)
        if counts[age, 0]
    ]
    return {"sampled": size < customers.buyers, "customers": size, "months": rows}


def _months(day: np.ndarray) -> np.ndarray:
    return day.astype("M8[D]").astype("M8[M]").astype(np.int64)


def _cohort_counts(last: int, orders: Orders) -> np.ndarray:
    """By the cohort's age in months and the months since its first."""
    rows = np.flatnonzero(orders.orders)
    age = (last - _months(np.arange(days.LATEST + 1))).take(orders.day[rows])
    customer, oldest = orders.customer[rows], np.full(len(orders.ids.keys), -1)
    np.maximum.at(oldest, customer, age)
    shown = (age >= 0) & (oldest[customer] <= _COHORTS)
    active = np.zeros((len(oldest), _COHORTS + 1), bool)
    active[customer[shown], (oldest[customer] - age)[shown]] = True
    return np.array([active[oldest == each].sum(axis=0) for each in range(_COHORTS + 1)])


def trend(
    customers: Customers,
    clustering: Clustering,
    segments: Sequence[Segment],
    add_forecast: Callable[[pd.DataFrame], pd.DataFrame],
) -> dict[str, Any]:
    """Each segment's size a month apart, by today's model, over a third of the log at most."""
    today = pd.Timestamp(days.to_date(customers.as_of))
    back = range(min(_MONTHS_BACK, customers.covered_days // 91), -1, -1)
    dates = [days.to_day((today - pd.DateOffset(months=months)).date()) for months in back]
    size = min(len(customers.sample), _TREND_CUSTOMERS)
    if isinstance(clustering.space, Tastes):
        size = min(size, customers.labelled_sample_size())
    count = partial(_sizes, customers.measure, add_forecast, clustering, customers.plan.span, dates)
    sizes = np.add.reduce(customers.map_sample_orders([count], size)[0])
    is_sampled = size < customers.buyers
    scale = customers.buyers / max(int((customers.sample["frequency"][:size] > 0).sum()), 1)
    rows = [
        {"segment": segment.segment, "customers": np.rint(own * scale).astype(int).tolist()}
        for segment, own in zip(segments, sizes.T, strict=True)
    ]
    return {
        "sampled": is_sampled,
        "dates": list(map(days.to_text, dates)),
        "segments": by_number(rows),
    }


def _sizes(
    measure: Measure,
    add_forecast: Callable[[pd.DataFrame], pd.DataFrame],
    clustering: Clustering,
    span: int | None,
    dates: list[int],
    orders: Orders,
) -> np.ndarray:
    sizes, space, k = [], clustering.space, len(clustering.centres)
    for day in dates:
        then = snapshot(orders, day, span)
        frame = describe(measure, then)
        if isinstance(space, Tastes):
            bought = baskets(orders, then.customers, PRODUCT, day - span + 1 if span else 0, day)
            frame = frame.assign(**space.locate(bought))
        frame = frame if set(space.features) <= set(frame) else add_forecast(frame)
        sizes.append(np.bincount(clustering.label(frame), minlength=k)[:k])
    return np.array(sizes)
