import openpyxl
import pandas as pd
from helpers import cli

import segmentation
from segmentation.report import workbook

LOG = "customer,date,amount\n007,2024-01-02,1.5\n=1+1,2024-01-03,2\n,2024-01-03,4\n"


def test_ids_stay_text(write, tmp_path):
    cli("run", write(LOG), "--k", 1, "--format", "xlsx", "--out", tmp_path / "out")
    book = openpyxl.load_workbook(tmp_path / "out/segments.xlsx")
    assert book.sheetnames == ["Segments", "Customers", "Ledger"]
    assert {(cell.value, cell.data_type) for cell in book["Customers"]["A"][1:]} == {
        ("007", "s"),
        ("=1+1", "s"),
    }
    sheets = pd.read_excel(tmp_path / "out/segments.xlsx", None, engine="openpyxl")
    assert sheets["Ledger"].amount.tolist() == [7.5, 4, 3.5]
    assert sheets["Customers"].last_purchase.max() == pd.Timestamp("2024-01-03")
    assert segmentation.explain(tmp_path / "out", "007")["monetary"] == 1.5


def test_past_a_sheets_rows_it_says_so(write, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 1)
    segmentation.segment(write(LOG), k=1, report=False).save(tmp_path, "xlsx")
    assert (
        "customers.csv"
        in openpyxl.load_workbook(tmp_path / "segments.xlsx")["Customers"]["A2"].value
    )
