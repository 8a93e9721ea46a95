"""Learning the forecast from what sampled customers did after earlier days, and testing it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from segmentation.compute.execution import on_threads
from segmentation.core import days
from segmentation.customers.aggregate import Customers
from segmentation.customers.orders import Orders
from segmentation.customers.totals import snapshot
from segmentation.features.recent import weighted_totals
from segmentation.forecast.evaluation import evaluate, has_signal
from segmentation.forecast.inputs import INPUTS, YEAR, inputs, measure_history
from segmentation.forecast.model import SWINGS, Forecast
from segmentation.forecast.regression import LOGISTIC, POISSON, regress

_STEP, _SNAPSHOTS, _YOUNGEST = 30, 3, 20  # days apart, how many, and the least log behind each
_SEASONAL_DAYS = 800
_FEWEST_CUSTOMERS, _FEWEST_BUYERS = 40, 10
# Where a small log has little to say, these coefficients stand.
_BUYING_PRIOR = {"bg_nbd": 0.5, "orders_90": 0.5}
_SPENDING_PRIOR = {"order_value": 0.5, "spend_90": 0.25, "spend_365": 0.25}


class Trained(NamedTuple):
    forecast: Forecast | None
    blind: Forecast | None = None  # the one that was tested, which never saw the last days
    reason: str | None = None  # why there is none


class _Period(NamedTuple):
    """The `length` days after `day`."""

    day: int
    length: int


def train(customers: Customers, horizon: int) -> Trained:
    covered, as_of = customers.covered_days, customers.as_of
    needed = horizon + max(horizon // 2, _YOUNGEST)
    if covered < needed:
        return Trained(
            None,
            reason=f"There is no forecast, because looking {horizon} days ahead needs a log of at "
            f"least {needed:,} days, and this one has {covered:,}.",
        )
    tested = _Period(as_of - min(horizon, covered // 3), min(horizon, covered // 3))
    start = as_of - covered + 1
    lessons = [_lessons(start, period) for period in (tested, _Period(as_of, horizon))]
    periods = sorted({tested, *lessons[0], *lessons[1]})
    found = customers.map_sample_orders([partial(_cases, period) for period in periods])
    cases = {
        p: pd.concat(parts, ignore_index=True) for p, parts in zip(periods, found, strict=True)
    }
    blind, forecast = on_threads(
        [partial(_fit, {p: cases[p] for p in own}, own) for own in lessons]
    )
    buyers = np.count_nonzero(cases[tested]["later_spend"] > 0)
    if not blind or not forecast or buyers < _FEWEST_BUYERS:
        return Trained(
            None, reason="There is no forecast, because too few customers have bought again."
        )
    test = evaluate(blind.predict(cases[tested]), cases[tested])
    if not has_signal(test):
        return Trained(
            None,
            reason="There is no forecast, because past purchases did not tell who would spend in "
            f"the log's last {tested.length} days.",
        )
    test = {"as_of": days.to_text(tested.day), "days": tested.length} | test
    swing = SWINGS[0] if forecast.seasonal else _swing(customers, horizon)
    return Trained(replace(forecast, swing=swing, test=test), blind)


def _swing(customers: Customers, horizon: int) -> float:
    """How much the shop's rows have changed from each of the last few horizons to the next."""
    active = customers.ledger.rows_by_day
    ages = customers.as_of - np.array(list(active))
    periods = min(customers.covered_days // horizon, 4)
    rows = np.bincount(ages // horizon, list(active.values()), periods)[:periods]
    changes = np.diff(np.log1p(rows))
    return round(float(np.clip(np.sqrt(np.mean(changes**2)) if periods > 1 else 1, *SWINGS)), 3)


def _lessons(start: int, target: _Period) -> dict[_Period, float]:
    """The periods to learn from, all over by `target`'s day, with their weights."""
    latest = target.day - target.length
    weights = {latest - _STEP * back: 0.5**back for back in range(_SNAPSHOTS)}
    weights = {day: w for day, w in weights.items() if day == latest or day - start >= _YOUNGEST}
    if target.day - start >= _SEASONAL_DAYS and target.length < YEAR:
        weights = {day: weight / 7 for day, weight in weights.items()}
        years = {target.day - YEAR: 1, target.day - 2 * YEAR: 0.6}
        weights |= {day: weight for day, weight in years.items() if day - start >= YEAR}
    return {_Period(day, target.length): weight for day, weight in weights.items()}


def _cases(period: _Period, orders: Orders) -> pd.DataFrame:
    """The buyers' histories at the period's start, and what they did in it."""
    then, length = snapshot(orders, period.day), period.length
    halves = np.repeat(np.eye(2), length, axis=0)
    counts, spend = weighted_totals(then, halves, period.day + length)
    columns = measure_history(then, length) | {
        "recency": period.day - then.last_day,
        "tenure": period.day - then.first_day,
        "later_orders": counts[0],
        "later_spend": spend[0],
        "earlier_spend": spend[1],
    }
    buyers = then.frequency > 0
    return pd.DataFrame({name: values[buyers] for name, values in columns.items()}, copy=False)


def _fit(cases: dict[_Period, pd.DataFrame], weights: dict[_Period, float]) -> Forecast | None:
    """None if there is too little to learn from."""
    latest, rows = cases[max(cases)], pd.concat(cases.values(), ignore_index=True)
    bought = rows["later_orders"].to_numpy() > 0
    values = (latest["history_spend"] / latest["history_orders"]).to_numpy(float)
    spent = np.maximum(rows["later_spend"].to_numpy(float)[bought], 0)
    if np.sum(values > 0) < _FEWEST_CUSTOMERS or np.count_nonzero(spent) < _FEWEST_BUYERS:
        return None
    horizon, unit = max(cases).length, float(np.median(values[values > 0]))
    repeats, tenure = (latest[name].to_numpy(float).sum() for name in ("history_orders", "tenure"))
    rate = float((repeats - len(latest) + 1) / (tenure + 1))
    seasonal = max(weights, key=weights.__getitem__) != max(cases)
    found = inputs(rows, horizon, unit, rate)
    found["season"] *= seasonal
    design = np.array([found[name] for name in INPUTS])
    weight = np.repeat(list(weights.values()), list(map(len, cases.values())))
    buying = regress(LOGISTIC, design, bought, weight, _prior(_BUYING_PRIOR))
    typical = spent.mean()
    spending = regress(
        POISSON, design[:, bought], spent / typical, weight[bought], _prior(_SPENDING_PRIOR)
    )
    spending[0] += np.log(typical / unit)
    return Forecast(horizon, unit, rate, _named(buying), _named(spending), seasonal)


def _prior(coefficients: dict[str, float]) -> np.ndarray:
    return np.array([coefficients.get(name, 0) for name in INPUTS])


def _named(coefficients: np.ndarray) -> dict[str, float]:
    return dict(zip(("intercept", *INPUTS), coefficients.round(6).tolist(), strict=True))
