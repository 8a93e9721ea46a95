"""Public logs, as their owners saved them, against figures worked out elsewhere."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import assert_matches_oracle, cli, read, refusal, table

import segmentation

CDNOW = {"no_header": True, "customer": 2, "date": 3, "amount": 5}


def assert_is_online_retail(result):
    assert result.ledger == {
        "rows_read": 541_909,
        "rows_kept": 406_829,
        "amount_kept": pytest.approx(8_300_065.81, abs=0.005),
        "dropped": {"missing_customer": {"rows": 135_080, "amount": 1_447_682.12}},
    }
    summary, customers = result.summary, table(result)
    assert (summary["customers"], summary["orders"], summary["as_of"]) == (
        4372,
        18_532,
        "2011-12-09",
    )
    assert (customers.segment == -1).sum() == 34
    assert list(customers.loc["12347", ["recency", "frequency", "lines", "monetary"]]) == [
        2,
        7,
        182,
        4310,
    ]
    assert list(customers.loc["12346", ["frequency", "lines", "monetary"]]) == [1, 2, 0]


def test_online_retail_as_daily_files(retail_result, retail):
    assert_is_online_retail(retail_result)
    assert_matches_oracle(retail_result, retail)


def test_online_retail_as_one_latin_1_file(retail, retail_result, tmp_path):
    path = tmp_path / "retail.csv"
    retail.to_csv(
        path, index=False, encoding="latin-1", errors="replace", date_format="%d-%m-%Y %H:%M"
    )
    assert b"\xa3" in path.read_bytes()
    result = segmentation.segment(path)
    assert_is_online_retail(result)
    pd.testing.assert_frame_equal(table(result), table(retail_result))


def test_online_retail_as_one_workbook(retail, tmp_path):
    retail.to_excel(tmp_path / "retail.xlsx", index=False, engine="xlsxwriter")
    assert_is_online_retail(read(tmp_path / "retail.xlsx"))


def test_inspect_online_retail(data):
    findings = segmentation.inspect(data / "online-retail")
    nulls = {column["name"]: column["null_percent"] for column in findings["columns"]}
    assert (findings["rows"], len(nulls)) == (541_909, 8)
    assert {name: share for name, share in nulls.items() if share} == {
        "Description": 0.268311,
        "CustomerID": 24.926694,
    }


def test_each_sample_log(data, tmp_path):
    for name, expected in json.loads((data / "expected.json").read_text()).items():
        done = cli("run", data / "logs" / name, "--out", tmp_path, "--json", *expected["options"])
        summary = json.loads(done.stdout)
        found = (
            summary
            | summary["ledger"]
            | {"amount_kept": round(summary["ledger"]["amount_kept"], 2)}
        )
        for key in ("rows_read", "customers", "orders", "amount_kept", "as_of"):
            assert found[key] == expected[key], (name, key)


def test_sample_logs_name_the_option_that_they_need(data):
    assert "--discount-rate" in refusal(data / "logs/us_regional_sales_dollar_signs.csv")
    assert "--encoding" in refusal(data / "logs/superstore_orders_macroman_cr.csv")
    assert "--no-header" in refusal(data / "logs/cdnow_sample_headerless.txt")
    assert "--amount" in refusal(data / "logs/kibana_ecommerce_jsonl.json.gz")


def test_published_superstore_table(data):
    ours = table(read(data / "logs/superstore_orders_macroman_cr.csv", encoding="mac_roman"))
    theirs = pd.read_csv(data / "published/superstore_orders_rfm_table.csv", encoding="mac_roman")
    theirs = theirs.set_index("customer").loc[ours.index]
    assert len(ours) == 793
    assert (
        ours[["recency", "frequency", "monetary"]].to_numpy()
        == theirs[["recency", "frequency", "monetary_value"]].to_numpy()
    ).all()


def test_published_cdnow_summary(data):
    ours = table(read(data / "logs/cdnow_sample_headerless.txt", as_of="1997-09-30", **CDNOW))
    theirs = pd.read_csv(data / "published/cdnow_sample_summary.csv").set_index("ID")
    ours = ours.set_axis(ours.index.astype(int)).loc[theirs.index]
    buyers = ours.frequency > 0
    assert (~buyers).sum() == 8
    ours, theirs = ours[buyers], theirs[buyers]
    assert (ours.frequency == theirs.x + 1).all()
    assert np.allclose(ours.recency.astype(float) / 7, theirs["T"] - theirs.t_x, atol=0.011)


def explained(later, groups):
    spend = np.log1p(later.reindex(groups.index, fill_value=0))
    return 1 - ((spend - spend.groupby(groups).transform("mean")) ** 2).mean() / spend.var(ddof=0)


def textbook_segments(customers):
    recency = pd.qcut(customers.recency.astype(float), 5, labels=list("54321")).astype(str)
    frequency = pd.qcut(customers.frequency.rank(method="first"), 5, labels=list("12345")).astype(
        str
    )
    cells = [
        "[12][12]",
        "[12][34]",
        "[12]5",
        "3[12]",
        "33",
        "[34][45]",
        "41",
        "51",
        "[45][23]",
        "5[45]",
    ]
    return (recency + frequency).replace(
        {f"^{cell}$": chr(65 + i) for i, cell in enumerate(cells)}, regex=True
    )


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(
    ("name", "options"), [("online-retail", {}), ("logs/cdnow_sample_headerless.txt", CDNOW)]
)
def test_segments_foretell_spend_better_than_textbook_rules(data, name, options, seed):
    log = segmentation.read_log(data / name, **options).compute().dropna(subset="customer_id")
    cutoff = log.date.max() - pd.Timedelta(days=90)
    result = segmentation.segment(
        data / name, as_of=cutoff.date(), report=False, seed=seed, **options
    )
    buyers = table(result).query("frequency > 0")
    later = log[(log.date > cutoff) & (log.amount > 0)].groupby("customer_id").amount.sum()
    ratio = explained(later, buyers.segment) / explained(later, textbook_segments(buyers))
    assert 4 <= result.model.k <= 7
    assert ratio >= 1.2
    assert "continuum" in result.summary["choice"]["reason"]


def test_backtest_tells_useful_segments_from_useless_ones(data, retail_result):
    assert retail_result.summary["backtest"]["verdict"] == "predictive"
    superstore = segmentation.segment(data / "logs/superstore_utf8_bom.csv")
    assert superstore.summary["backtest"]["verdict"] == "not_predictive"


def test_dask_ml_agrees(data):
    ours, theirs = (
        table(segmentation.segment(data / "online-retail", k=3, algorithm=algorithm, report=False))
        for algorithm in ("minibatch", "dask-ml")
    )
    assert (ours.segment == theirs.segment).mean() >= 0.9


def test_refit_keeps_names(data, tmp_path):
    log = data / "online-retail"
    november = segmentation.segment(log, as_of="2011-11-09", report=False)
    november.save(tmp_path / "november")
    december = segmentation.segment(log, previous=tmp_path / "november")
    december.save(tmp_path / "december")
    refitted, assigned = table(december), table(segmentation.assign(log, november.model))
    same = refitted.segment_name == assigned.segment_name.reindex(refitted.index)
    assert same.mean() >= 0.9
    matrix = segmentation.compare(tmp_path / "november", tmp_path / "december").matrix
    for side, result in (("old", november), ("new", december)):
        sums = matrix.groupby(f"{side}_segment")[["customers", f"{side}_revenue"]].sum()
        expected = result.segments.set_index("segment").loc[sums.index, ["customers", "revenue"]]
        assert np.allclose(sums, expected, rtol=0, atol=1e-5)
        assert sums.customers.sum() == result.summary["customers"]
