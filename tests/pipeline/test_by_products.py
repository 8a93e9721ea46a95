import json

import pandas as pd
import pytest
from helpers import cli, contents, groups, replan, stored, table
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

import segmentation
from segmentation import InputError
from segmentation.compute.shuffle import Shuffle
from segmentation.pipeline.synthetic import planted_taste


def test_planted_tastes_are_found_and_named(tastes_run):
    customers = stored(tastes_run).query("segment >= 0")
    assert set(customers.segment_name) == {"Mug", "Lantern", "Frame", "Tea towel"}
    assert (
        adjusted_rand_score(planted_taste(customers.index.astype(int), 4), customers.segment) > 0.9
    )
    assert "Too little to go on" in set(stored(tastes_run).segment_name)
    assert not set(json.loads((tastes_run / "model.json").read_text())["tastes"]) & set(
        customers.index
    )


def test_nothing_depends_on_blocks_order_or_scheduler(
    tastes_log, tastes_run, tmp_path, monkeypatch
):
    pd.read_csv(tastes_log, dtype=str).sample(frac=1, random_state=0).to_csv(
        tmp_path / "log.csv", index=False
    )
    options = ["--by", "products", "--block-size", "300kB", "--scheduler", "local", "--workers", 2]
    cli("run", tmp_path / "log.csv", "--out", tmp_path / "local", *options)
    replan(monkeypatch, shuffle=Shuffle(5, "tasks"), two_stage=True)
    segmentation.segment(tastes_log, by="products").save(tmp_path / "two-stage")
    for other in ("local", "two-stage"):
        for name in ("customers.csv", "segments.csv", "model.json"):
            assert contents(tmp_path / other)[name] == contents(tastes_run)[name]


def test_a_log_without_tastes_says_so(tmp_path):
    segmentation.generate(tmp_path / "log.csv", 60_000, products=400)
    summary = segmentation.segment(tmp_path / "log.csv", by="products", report=False).summary
    assert (summary["k"], "no tastes" in summary["choice"]["reason"]) == (1, True)
    forced = segmentation.segment(tmp_path / "log.csv", by="products", k=4, report=False)
    assert forced.segments.warning.str.contains("no tastes").all()


def test_assign_refit_compare_and_explain(tastes_log, tastes_run, tmp_path):
    pd.testing.assert_series_equal(
        table(segmentation.assign(tastes_log, tastes_run)).segment,
        stored(tastes_run).segment,
        check_dtype=False,
        check_index_type=False,
    )
    log = pd.read_csv(tastes_log, dtype=str)
    log["Description"] = log.Description.replace({"Red mug": "Blue mug", "Oak mug": "Elm mug"})
    assert segmentation.assign(log, tastes_run).summary["products"]["unknown"] == 2
    refit = segmentation.segment(log, previous=tastes_run)
    assert refit.model.names == segmentation.load_model(tastes_run).names
    old, new = (
        dict(zip(t.products, t.vectors, strict=True))
        for t in (segmentation.load_model(tastes_run).tastes, refit.model.tastes)
    )
    assert cosine_similarity([new["Blue mug"][:3]], [old["Red mug"][:3]]) > 0.95
    refit.save(tmp_path)
    assert segmentation.compare(tastes_run, tmp_path).summary["customers"]["stayed"] > 0.97 * len(
        stored(tmp_path)
    )
    somebody = stored(tastes_run).query("segment_name == 'Mug'").index[0]
    assert "mug" in cli("explain", tastes_run, somebody).stdout
    with pytest.raises(InputError, match="export --to"):
        segmentation.to_sql(refit.model)
    with pytest.raises(InputError, match="hardly any"):
        segmentation.assign(log, tastes_run, product="StockCode")


def test_export_crosses_two_runs(tastes_log, tastes_run, tmp_path):
    segmentation.segment(tastes_log, k=5, report=False).save(tmp_path)
    cli(
        "export",
        tmp_path,
        "--segment",
        "Lost",
        "--also-in",
        f"{tastes_run}=Mug",
        "--out",
        tmp_path / "c",
    )
    both = (stored(tmp_path).segment_name == "Lost") & (stored(tastes_run).segment_name == "Mug")
    assert set(groups(tmp_path / "c").index) == set(both.index[both])
    assert segmentation.compare(tastes_run, tmp_path).summary["customers"]["customer_changed"] == 0


def test_the_grocer_has_babies_and_pets(data):
    joined = {"join": data / "grocer/products.parquet", "product": "product_category"}
    result = segmentation.segment(
        data / "grocer/transactions.parquet", by="products", report=False, **joined
    )
    assert all(
        result.segments.name.str.contains(word, case=False).any() for word in ("baby", "cat food")
    )
