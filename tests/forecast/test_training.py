import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli, refusal, stored, table
from sklearn.metrics import roc_auc_score

import segmentation

COLUMNS = ["buy_probability", "expected_spend", "spend_at_risk"]
START = pd.Timestamp("2020-01-01")


def simulated(customers, days, seed=0, season=lambda day: 1):
    """Customers who buy at their own rates until they leave."""
    rng = np.random.default_rng(seed)
    joined = rng.integers(days // 2, size=customers)
    life = np.minimum(rng.exponential(2 * days, customers), days - joined)
    who = np.repeat(np.arange(customers), rng.poisson(rng.gamma(0.8, 0.03, customers) * life))
    day = (joined[who] + rng.random(len(who)) * life[who]).astype(int)
    amount = rng.lognormal(3, 0.6, customers)[who] * rng.gamma(4, 0.25, len(who))
    log = pd.DataFrame(
        {"customer": who + 1, "date": START + pd.to_timedelta(day, "D"), "amount": amount.round(2)}
    )
    return log[rng.random(len(log)) < season(day)]


def forecast_and_outcome(log, day, **options):
    as_of = START + pd.Timedelta(days=day)
    result = segmentation.segment(log, as_of=as_of.date(), k=4, report=False, **options)
    later = log[
        (log.date > as_of) & (log.date <= as_of + pd.Timedelta(days=options.get("horizon", 90)))
    ]
    customers = table(result)
    spent = later.groupby(later.customer.astype(str)).amount.sum()
    return result, customers.assign(spent=spent.reindex(customers.index, fill_value=0))


@pytest.mark.parametrize("horizon", [30, 90])
def test_the_forecast_comes_true(horizon):
    result, customers = forecast_and_outcome(simulated(8_000, 600), 500, horizon=horizon)
    fifths = customers.assign(bought=customers.spent > 0).groupby(
        pd.qcut(customers.buy_probability, 5)
    )
    np.testing.assert_allclose(fifths.buy_probability.mean(), fifths.bought.mean(), atol=0.07)
    total = result.summary["forecast"]
    assert total["expected_spend"] == pytest.approx(customers.expected_spend.sum())
    assert total["expected_spend"] == pytest.approx(customers.spent.sum(), rel=0.1)
    assert total["expected_spend_low"] < customers.spent.sum() < total["expected_spend_high"]
    assert (customers[COLUMNS] >= 0).all(axis=None)
    by_segment = customers.groupby("segment")[COLUMNS].agg(
        {"expected_spend": "sum", "spend_at_risk": "sum"}
    )
    np.testing.assert_allclose(result.segments[list(by_segment)], by_segment)


def test_the_test_in_the_summary_is_a_forecast_made_without_sight_of_the_last_days():
    log = simulated(2_000, 500)
    test = forecast_and_outcome(log, 480)[0].summary["forecast"]["test"]
    _, then = forecast_and_outcome(log, 390)
    assert test["customers"] == len(then)
    assert test["brier"] == pytest.approx(
        ((then.buy_probability - (then.spent > 0)) ** 2).mean(), abs=1e-4
    )
    assert test["auc"] == pytest.approx(
        roc_auc_score(then.spent > 0, then.buy_probability), abs=1e-4
    )
    assert test["total_error"] == pytest.approx(
        then.expected_spend.sum() / then.spent.sum() - 1, abs=1e-4
    )


def test_seasons_are_learned_and_assign_does_not_use_another_seasons():
    log = simulated(3_000, 1_500, season=lambda day: np.where(day % 365 >= 275, 1, 0.2))
    for day in (1_370, 1_250):
        result, customers = forecast_and_outcome(log, day)
        assert result.model.forecast.seasonal
        assert customers.expected_spend.sum() == pytest.approx(customers.spent.sum(), rel=0.2)
    autumn = segmentation.assign(log, result.model, as_of=(START + pd.Timedelta(days=1_370)).date())
    assert autumn.summary["forecast"]["expected_spend"] > 3 * customers.expected_spend.sum()


def test_the_currency_only_scales_the_money(frame):
    plain, in_cents = (
        table(segmentation.segment(log, k=3, report=False))[COLUMNS]
        for log in (frame, frame.assign(UnitPrice=frame.UnitPrice * 100))
    )
    np.testing.assert_allclose(in_cents / [1, 100, 100], plain, rtol=1e-4, atol=0.1)
    np.testing.assert_allclose(in_cents.buy_probability, plain.buy_probability, atol=2e-4)


def test_spend_at_risk_by_hand():
    log = simulated(500, 400)
    own = pd.DataFrame(
        {
            "customer": [9001] * 20 + [9002],
            "amount": 100,
            "date": START + pd.to_timedelta([*range(0, 200, 10), 5], "D"),
        }
    )
    customers = table(segmentation.segment(pd.concat([log, own]), k=3, report=False))
    gone = customers.loc["9001"]
    assert gone.spend_at_risk + gone.expected_spend == pytest.approx(900, abs=0.01)
    assert gone.spend_at_risk > 700
    assert customers.spend_at_risk["9002"] == 0


def test_no_forecast_comes_with_its_reason(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(
        {
            "customer": rng.integers(1, 800, 5_000),
            "date": START + pd.to_timedelta(rng.integers(600, size=5_000), "D"),
            "amount": 5,
        }
    )
    for log, options, reason in [
        (simulated(500, 100), {}, "at least 135 days"),
        (simulated(30, 400), {}, "too few"),
        (simulated(500, 400), {"forecast": False}, "turned off"),
        (noise, {}, "did not tell"),
    ]:
        result = segmentation.segment(log, k=2, report=False, **options)
        assert reason in result.summary["forecast"]["reason"]
        assert not set(COLUMNS) & set(result.customers.columns)
        assert reason in refusal(log, features="expected_spend", **options)
    noise.to_csv(tmp_path / "noise.csv")
    shown = cli("run", tmp_path / "noise.csv", "--out", tmp_path, "--no-report", "--k", 4).stdout
    assert "predict nothing" in shown
    assert pd.read_csv(tmp_path / "segments.csv").warning.str.contains("predict nothing").all()


def test_the_forecast_can_be_clustered_on(shop, tmp_path):
    cli(
        "run",
        shop,
        "--out",
        tmp_path / "a",
        "--features",
        "buy_probability,expected_spend",
        "--k",
        3,
    )
    segmentation.assign(shop, tmp_path / "a").save(tmp_path / "b")
    pd.testing.assert_frame_equal(stored(tmp_path / "a"), stored(tmp_path / "b"))
    assert (
        json.loads((tmp_path / "a/model.json").read_text())["features"][0]["feature"] == COLUMNS[0]
    )
    assert segmentation.compare(tmp_path / "a", tmp_path / "b").summary["customers"]["new"] == 0
    assert "forecast" in cli("sql", tmp_path / "a", status=2).stderr


def test_the_grocers_big_households_that_have_stayed_away_are_at_risk(data):
    customers = table(segmentation.segment(data / "grocer/transactions.parquet", report=False))
    away = customers[(customers.recency > 60) & (customers.monetary > customers.monetary.median())]
    assert (away.spend_at_risk >= customers.spend_at_risk.quantile(0.95)).mean() > 0.6
