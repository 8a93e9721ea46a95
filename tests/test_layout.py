"""A file as people save it gives the same result as a clean one."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from helpers import dropped, read, refusal, totals

HEADER = "order_id,customer_id,note,date,amount"
ROWS = [
    "1,007,tea,2024-01-02,10.50",
    "1,007,cup,2024-01-02,2",
    "2,ann,tea,2024-01-20,7.25",
    "3,007,pot,2024-01-15,30",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
EXPECTED = {"007": (5, 2, 42.5, 3), "ann": (0, 1, 7.25, 1)}
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"customer_id": str})

VARIANTS = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "runs of spaces": "".join("  " + line.replace(",", "   ") + " \n" for line in [HEADER, *ROWS]),
    "space after comma": CLEAN.replace(",", ", ").replace("tea", '"tea, green"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed endings": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 2),
    "title rows": "Sales by customer,,,,\nExported 2024-02-01\n\n" + CLEAN,
    "sep=": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "repeated header": "\n".join([HEADER, *ROWS[:2], "\ufeff" + HEADER, *ROWS[2:]]),
    "total row": CLEAN + ",,Grand Total,,49.75\n",
    "short total row": CLEAN + "Total,49.75\n",
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in [HEADER, *ROWS]),
    "trailing separator": HEADER + "\n" + "".join(row + ",\n" for row in ROWS),
    "trailing separator in header": CLEAN.replace("amount", "amount,,"),
    "quoted newlines": CLEAN.replace("tea", '"a\n\n9,fake,x,2024-01-01,99\n""b"", c\n"'),
    "newline in header": CLEAN.replace("customer_id", '"Customer\nID"'),
    "inch marks": CLEAN.replace("tea", '7" tray'),
    "latin-1 in unused column": CLEAN.replace("tea", "£5 tea").encode("latin-1"),
}


@pytest.mark.parametrize("block_size", [None, 7, 40])
@pytest.mark.parametrize("name", VARIANTS)
def test_variant(write, name, block_size):
    path = write(VARIANTS[name])
    assert totals(path, block_size=block_size) == EXPECTED
    assert read(path, block_size=block_size).ledger["rows_read"] == 4


def test_no_header(write):
    path = write("\n".join(ROWS))
    assert totals(path, no_header=True, order=1, customer=2, date=4, amount=5) == EXPECTED
    assert "--no-header" in refusal(path)


@pytest.mark.parametrize("block_size", [None, 30, 100])
@pytest.mark.parametrize("later", ["cup", '"cup, red"', '"cup', 'tray 7"'])
def test_an_unclosed_quote_swallows_nothing(write, later, block_size):
    rows = [f"{i},c{i},cup,2024-01-02,1" for i in range(40)]
    rows[5], rows[30] = rows[5].replace("cup", '"cup'), rows[30].replace("cup", later)
    result = read(write("\n".join([HEADER, *rows])), block_size=block_size)
    broken = [7, 32] if later == '"cup' else [7]
    assert (result.ledger["rows_read"], result.ledger["rows_kept"]) == (40, 40 - len(broken))
    assert list(result.rejected.position) == broken


def test_a_row_cut_short_is_rejected_not_guessed(write):
    result = read(write(CLEAN + "4,00"))
    assert dropped(result) == {"malformed_row": (1, 0)}
    assert result.rejected.text[0] == "4,00"


def test_an_undated_purchase_is_not_taken_for_a_total(write):
    assert dropped(read(write(CLEAN + "4,ann,Total Gym,,99\n"))) == {"missing_date": (1, 99)}


def test_a_writer_may_leave_off_blank_fields(write):
    lines = [HEADER + ",coupon,gift", *(row + ",x,y" for row in ROWS), *ROWS[:3]]
    assert read(write("\n".join(lines))).ledger["rows_kept"] == 7


def test_encodings(write):
    text = CLEAN.replace("ann", "zoë")
    assert "zoë" in totals(write(text.encode("cp1252")), encoding="cp1252")
    assert "zoë" in totals(write(text.encode("utf-16")), encoding="utf-16")
    assert "--encoding" in refusal(write(text.encode("cp1252")))
    assert "--encoding utf-16" in refusal(write(text.encode("utf-16")))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv.gz", gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode())),
        ("log.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
        ("log.zip", zipped(**{"a/log.csv": CLEAN, "README.txt": "hi", "__MACOSX/._log.csv": "\0"})),
        ("log.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("log.parquet", FRAME.to_parquet()),
        ("really-text.xls", CLEAN),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_containers(write, name, content):
    assert totals(write(content, name), block_size=50) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [gzip.compress(CLEAN.encode()), FRAME.to_parquet(), zipped(a=CLEAN)],
    ids=["gzip", "parquet", "zip"],
)
def test_a_truncated_container_is_refused(write, content):
    assert "log.bin" in refusal(write(content[:-30], "log.bin"))


def test_json_lines_with_nesting_mixed_types_and_a_broken_line(write):
    records = [
        {"customer": {"id": 12345678901234567890}, "date": "2024-01-02", "amount": 1},
        {"customer": {"id": "12345678901234567890"}, "date": "2024-01-03", "amount": "2.5"},
        {"customer": None, "date": "2024-01-03", "amount": 4},
    ]
    path = write("\n".join(map(json.dumps, records)) + "\n\n{oops\n", "log.json")
    assert totals(path) == {"12345678901234567890": (0, 2, 3.5, 2)}
    assert dropped(read(path)) == {"malformed_row": (1, 0), "missing_customer": (1, 4)}


def test_partitioned_parquet(tmp_path):
    pq.write_to_dataset(pa.table(FRAME), tmp_path, partition_cols=["date"])
    (tmp_path / "_SUCCESS").touch()
    assert totals(tmp_path) == EXPECTED


def test_a_huge_row_group_is_read_in_pieces(tmp_path):
    rows = 1_200_000
    frame = pd.DataFrame(
        {"customer": pd.RangeIndex(rows) % 7, "date": pd.Timestamp("2024-01-02"), "amount": 1}
    )
    frame.assign(customer=frame.customer + 1).to_parquet(
        tmp_path / "log.parquet", row_group_size=rows
    )
    from segmentation import read_log

    log = read_log(tmp_path / "log.parquet", block_size="8MB")
    assert log.npartitions >= 9
    assert read(log).ledger["amount_kept"] == rows


def test_workbook_whose_log_continues_over_sheets(tmp_path):
    frame = FRAME.assign(date=pd.to_datetime(FRAME.date))
    with pd.ExcelWriter(tmp_path / "log.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"Notes": ["hello"]}).to_excel(book, sheet_name="Cover", index=False)
        frame[:2].to_excel(book, sheet_name="January", index=False, startrow=2)
        frame[2:].to_excel(book, sheet_name="Rest", index=False)
    assert totals(tmp_path / "log.xlsx") == EXPECTED
    assert totals(tmp_path / "log.xlsx", sheet="January") == {"007": (0, 1, 12.5, 2)}
    assert "Cover" in refusal(tmp_path / "log.xlsx", sheet="March")


def test_old_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Log")
    for row, cells in enumerate([list(FRAME), *FRAME.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "log.xls")
    assert totals(tmp_path / "log.xls") == EXPECTED


def test_a_folder_of_unlike_files_and_strays(write, tmp_path):
    first = write("\n".join([HEADER, *ROWS[:2]]), "a.csv")
    write(
        "Amount;Order Date;Customer ID;Order ID\n7,25;20.01.2024;ann;2\n30;15.01.2024;007;3\n",
        "deeper/b.csv",
    )
    for name in ("README.md", "_SUCCESS", ".DS_Store", "notes.txt", "logo.png"):
        write("nothing to see", name)
    write("", "empty.csv")
    write("sku,price\ntea,3\n", "products.csv")
    read(first).save(tmp_path / "out", "parquet")
    read(first).save(tmp_path)
    assert totals([tmp_path, first, tmp_path / "*.csv"]) == EXPECTED
    assert [name.rpartition("/")[2] for name in read(tmp_path).summary["skipped"]] == [
        "notes.txt",
        "products.csv",
    ]


def test_a_log_file_that_lost_its_header_is_not_skipped(write, tmp_path):
    write(CLEAN, "a.csv")
    write("\n".join(ROWS), "b.csv")
    assert "b.csv" in refusal(tmp_path)


def test_limits(write):
    assert "limit is 2,000" in refusal(write(HEADER + ",x" * 2_000 + "\n"))
    assert "16 MiB" in refusal(write(CLEAN + "x" * (17 << 20)))
    extra = 1_900
    wide = [
        HEADER + "".join(f",c{i}" for i in range(extra)),
        "",
        *(row + ',"x"' * extra for row in ROWS),
    ]
    assert totals(write("\n".join(wide))) == EXPECTED
    assert totals(write(CLEAN.replace("pot", "x" * (3 << 20)))) == EXPECTED


DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S.%f-08:00",
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y%m%d",
]


@pytest.mark.parametrize("seed", range(40))
def test_any_dialect_gives_the_same_customers(write, seed):
    rng = random.Random(0)
    start = datetime(2023, 1, 1)
    rows = [
        (
            f"o{rng.randrange(90)}",
            f"{rng.randrange(1, 25):03}",
            start + timedelta(minutes=rng.randrange(500_000)),
            rng.randrange(-50_000, 300_000) / 100,
        )
        for _ in range(150)
    ]
    clean = "order,customer,date,amount\n" + "".join(f"{o},{c},{d},{a}\n" for o, c, d, a in rows)
    expected = totals(write(clean, "clean.csv"))

    rng = random.Random(seed)
    date_format, comma = rng.choice(DATE_FORMATS), rng.random() < 0.5
    size, negative = (
        rng.choice(["{:.2f}", "{:,.2f}", "€{:,.2f}", "{:,.2f} USD"]),
        rng.choice(["-{}", "({})", "{}-"]),
    )
    notes = ["plain", "a, b; c|d", 'say "hi"', "two\nlines", '\n"\n', "", "ends,"]
    names = [
        rng.choice(each)
        for each in (
            ["Order #", "INVOICE_NO"],
            ["Customer ID", "cust-no"],
            ["Order Date", "created_at"],
            ["Line Total", "Amount (EUR)"],
            ["Note"],
        )
    ]
    records = [names]
    for order, customer, when, amount in rng.sample(rows, len(rows)):
        text = size.format(abs(amount)).translate(str.maketrans(".,", ",.") if comma else {})
        records.append(
            [
                order,
                customer,
                when.strftime(date_format),
                negative.format(text) if amount < 0 else text,
                rng.choice(notes),
            ]
        )
    columns, buffer = rng.sample(range(5), 5), io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(
        buffer, delimiter=rng.choice(",;\t|"), quoting=quoting, lineterminator=ending
    )
    writer.writerows([record[i] for i in columns] for record in records)
    content = (rng.choice(["", "\ufeff", "Report\n\n"]) + buffer.getvalue()).encode()
    path = write(gzip.compress(content) if rng.random() < 0.3 else content)
    assert totals(path, block_size=rng.choice([None, rng.randrange(100, 3000)])) == expected
