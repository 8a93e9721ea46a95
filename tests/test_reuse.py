"""Saved models at work: assign, refit and compare."""

import json
import shutil

import pandas as pd
import pytest
from helpers import ROOT, cli, dropped, stored, table
from shops import DISCOUNTS

import segmentation
from segmentation import InputError

FORMAT_1 = ROOT / "tests/fixtures/format-1"


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_assign_reproduces_run(shop, tmp_path, metric):
    cli("run", shop, "--out", tmp_path / "a", "--metric", metric, "--no-report")
    cli("assign", shop, "--model", tmp_path / "a/model.json", "--out", tmp_path / "b")
    for name in ("customers.csv", "segments.csv", "model.json"):
        assert (tmp_path / "a" / name).read_text() == (tmp_path / "b" / name).read_text()


def test_assign_looks_back_over_the_models_span(shop):
    log = pd.read_csv(shop)
    model = segmentation.segment(log, as_of="2023-12-31", report=False).model
    everything = segmentation.assign(log, model)
    assert model.span_days == 365
    pd.testing.assert_frame_equal(
        table(everything), table(segmentation.assign(log[log.InvoiceDate >= "2024"], model))
    )
    assert "before_span" in dropped(everything)
    with pytest.raises(InputError, match="covers 30 days"):
        segmentation.assign(log[log.InvoiceDate >= "2024-12"], model)


def test_the_span_ends_with_the_last_kept_row(write):
    rows = "order,customer,date,amount,status\n1,a,2024-01-01,5,\n2,b,2024-01-10,9,\n"
    rows += "3,b,2024-01-09,1,cancelled\n3,b,2024-01-20,1,\n"
    result = segmentation.segment(write(rows))
    pd.testing.assert_frame_equal(
        table(segmentation.assign(write(rows), result.model)), table(result)
    )


def test_assign_inherits_what_rows_mean(write):
    path = write(DISCOUNTS + "test,2024-01-04,1,5,\n")
    model = segmentation.segment(path, k=1, discount_rate="discount", guest_ids=["test"]).model
    assert table(segmentation.assign(path, model)).monetary.to_dict() == {"a": 50}
    assert table(segmentation.assign(path, model, no_discount=True)).monetary["a"] == 55


def edited(run, folder, change):
    shutil.copytree(run, folder, dirs_exist_ok=True)
    content = json.loads((folder / "model.json").read_text())
    change(content)
    (folder / "model.json").write_text(json.dumps(content))
    return folder / "model.json"


def test_edited_names_are_honoured(shop, shop_run, tmp_path):
    path = edited(shop_run, tmp_path, lambda model: model["segments"][0].update(name="VIPs"))
    for result in (segmentation.assign(shop, path), segmentation.segment(shop, previous=tmp_path)):
        assert set(table(result).query("segment == 0").segment_name) == {"VIPs"}
    assert segmentation.compare(shop_run, tmp_path).summary["customers"]["customer_changed"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.update(format=2), "Upgrade"),
        (lambda model: model.pop("metric"), "no 'metric'"),
        (lambda model: model["segments"][0]["centre"].pop(), "wrong length"),
        (lambda model: model["segments"][0].update(name=model["segments"][1]["name"]), "one name"),
        (lambda model: model["features"][0].update(deviation=0), "out of range"),
        (lambda model: model["features"][0].update(mean="x"), "damaged"),
        (lambda model: model["features"][0].update(mean=float("nan")), "not finite"),
    ],
)
def test_a_damaged_model_is_refused(shop_run, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        segmentation.load_model(edited(shop_run, tmp_path, change))


def test_format_1_always_opens(tmp_path):
    """The fixture is a run that format 1 wrote. Never regenerate it."""
    customers = stored(FORMAT_1)
    model = segmentation.load_model(FORMAT_1 / "model.json")
    assert (model.predict(customers) == customers.segment).all()
    assert segmentation.compare(FORMAT_1, FORMAT_1).summary["customers"]["stayed"] == len(customers)
    assert len(segmentation.export(FORMAT_1, tmp_path)["audiences"]) == len(set(customers.segment))
    assert "Champions" in segmentation.to_sql(model)


def test_a_refit_keeps_numbers_names_and_settings(shop):
    earlier = segmentation.segment(
        shop, k=4, metric="manhattan", features="recency,monetary", as_of="2024-11-30"
    ).model
    refit = segmentation.segment(shop, previous=earlier)
    assert (refit.model.names, refit.model.features, refit.model.metric) == (
        earlier.names,
        earlier.features,
        "manhattan",
    )
    assert refit.summary["changes"] == []


def test_segments_that_come_go_or_change_are_reported(shop, shop_result):
    def changes(source, **options):
        summary = segmentation.segment(
            source, previous=shop_result.model, report=False, **options
        ).summary
        return {(change["change"], change["segment"]) for change in summary["changes"]}

    assert ("appeared", 5) in changes(shop, k=6)
    assert "gone" in dict(changes(shop, k=3))
    assert changes(shop, as_of="2026-01-01")  # a year on, nobody is new or a champion


def test_compare_tells_the_customer_from_the_boundary(shop, shop_run, tmp_path):
    def move_a_centre(model):
        model["segments"][0]["centre"][1] -= 1.6

    segmentation.assign(shop, edited(shop_run, tmp_path / "model", move_a_centre)).save(
        tmp_path / "boundary", "parquet"
    )
    moved = segmentation.compare(shop_run, tmp_path / "boundary").summary["customers"]
    assert moved["boundary_moved"] > 0 == moved["customer_changed"]

    log = pd.read_csv(shop)
    leaver, newcomer = log.CustomerID.dropna().iloc[0], log.tail(1).assign(CustomerID=5)
    lost = int(stored(shop_run).query("segment_name == 'Lost'").index[-1])
    comeback = log.tail(1).assign(CustomerID=lost, Quantity=1)
    segmentation.assign(
        pd.concat([log[log.CustomerID != leaver], newcomer, comeback]), shop_run
    ).save(tmp_path / "later")
    shown = cli("compare", shop_run, tmp_path / "later").stdout
    causes = pd.read_csv(tmp_path / "later/moved.csv").set_index("customer_id").cause
    assert causes.to_dict() == {leaver: "vanished", 5: "new", lost: "customer_changed"}
    assert "1 moved because they changed" in shown
    assert (tmp_path / "later/summary.json").exists()


def test_a_run_that_was_cut_short_is_refused(shop_run, tmp_path):
    shutil.copytree(shop_run, tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "customers.csv").read_text().splitlines(keepends=True)
    (tmp_path / "customers.csv").write_text("".join(lines[:-5]))
    with pytest.raises(InputError, match="cut short"):
        segmentation.compare(shop_run, tmp_path)
