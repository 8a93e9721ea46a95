"""The page's figures, worked out again from customers.csv and the log."""

import re

import pandas as pd
import pytest
from helpers import ROOT, meeting, stored

import segmentation


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


def shown(*values):
    """Equal to as many digits as the page has."""
    return [pytest.approx(value, rel=0.006, abs=0.51) for value in values]


@pytest.fixture(params=["Online Retail", "grocer", "60 rows", "twelve segments"])
def case(request, data, retail, tmp_path):
    """The run's folder, and the log's rows that have a customer."""
    if request.param == "grocer":
        source = pd.read_parquet(data / "grocer/transactions.parquet")
        columns = [
            "household_id",
            "basket_id",
            "transaction_timestamp",
            "sales_value",
            "product_id",
        ]
        rows = source[columns].assign(country="")
    else:
        sample = pd.read_csv(ROOT / "data/sample.csv", nrows=60, parse_dates=["InvoiceDate"])
        source = sample if request.param == "60 rows" else retail
        rows = source.assign(amount=source.Quantity * source.UnitPrice).dropna(subset="CustomerID")
        rows = rows[["CustomerID", "InvoiceNo", "InvoiceDate", "amount", "Description", "Country"]]
    segmentation.segment(source, k=12 if "twelve" in request.param else None).save(tmp_path)
    rows.columns = ["customer", "order", "date", "amount", "product", "country"]
    return tmp_path, rows.assign(
        customer=rows.customer.astype(int).astype(str),
        product=rows["product"].astype(str).str.strip(),
    )


def test_every_figure(open_page, case):
    folder, rows = case
    page, customers = open_page(folder / "report.html"), stored(folder)
    orders = len(rows[rows.amount > 0].groupby(["customer", "order"]))
    totals = rows.customer.nunique(), orders, rows.amount.sum(), customers.segment.max() + 1
    assert numbers(page.inner_text(".totals")) == shown(*totals)
    check_headlines(page.locator("#overview li").all_inner_texts()[:-1], customers)
    net = rows.groupby(["customer", "product"]).amount.sum()
    bought = {"product": net[net > 0.001].reset_index(), "country": rows}
    for number, own in customers.groupby("segment"):
        check_card(page.locator(f"[data-segment='{number}']"), own, customers, bought)
    check_cohorts(page.locator("#cohorts tr").all_inner_texts()[1:], rows)


def check_headlines(lines, customers):
    segments = customers.query("segment >= 0").groupby("segment_name")
    shares = (
        100 * segments.monetary.sum() / customers.monetary.sum(),
        100 * segments.size() / len(customers),
    )
    assert "most revenue" in lines[0]
    for line in lines:
        if "of revenue, from" in line:
            name = shares["largest" in line].idxmax()
            assert f" is {name}: " in line
            assert numbers(line.partition(": ")[2]) == shown(shares[0][name], shares[1][name])
        elif line.startswith("In the next 90"):
            _, buyers, spend, low, high = numbers(line)
            assert [buyers, spend] == shown(
                customers.buy_probability.sum(), customers.expected_spend.sum()
            )
            assert low < spend < high
        else:
            at_risk = segments.spend_at_risk.sum()
            named = dict(re.findall(r"(?:back is|is in) (.*?), with about ([\d,]+\d)", line))
            assert at_risk.idxmax() in named
            assert numbers(" ".join(named.values())) == shown(*at_risk[list(named)])


def check_card(card, own, customers, bought):
    buyers, first = customers.query("frequency > 0"), card.locator("p").first.inner_text()
    assert card.locator(".name").inner_text() == own.segment_name.iloc[0]
    expected = [len(own), 100 * len(own) / len(customers), own.monetary.sum()]
    assert numbers(first)[:4] == shown(*expected, 100 * expected[2] / customers.monetary.sum())
    if own.segment.iloc[0] < 0:
        return
    for verb, name in (("spent", "monetary"), ("placed", "frequency")):
        ratio = own[name].mean() / buyers[name].mean()
        for size, unit in re.findall(rf"{verb} ([\d.]+)(%?)", first):
            assert float(size) == (
                pytest.approx(100 - 100 * ratio, abs=1) if unit else round(ratio, 1)
            )
    for name in ("recency", "frequency", "monetary"):
        median, *ends = numbers(card.locator(f".{name}").inner_text())
        quartiles = own[name].quantile([0.5, 0.25, 0.75], "midpoint")
        assert [median, ends[0], ends[-1]] == shown(*quartiles)
    habit = own.query("frequency > 1 and tenure > recency")
    for pattern, value in {
        r"([\d.]+)% should buy": lambda: 100 * own.buy_probability.mean(),
        r"customer worth (\S+)": lambda: own.expected_spend.mean(),
        r"Another (\S+) each": lambda: own.spend_at_risk.mean(),
        r"about (\d+) days? apart": lambda: max(
            1, ((habit.tenure - habit.recency) / (habit.frequency - 1)).median()
        ),
    }.items():
        for found in re.findall(pattern, card.locator(".campaign").inner_text()):
            assert numbers(found) == shown(value())
    rule, _, scores = card.locator(".rule").inner_text().partition("It finds")
    meets = meeting(rule, buyers)
    hits = meets.index.isin(own.index).sum()
    assert numbers(scores) == shown(100 * hits / len(own), 100 * hits / len(meets))
    for line in card.locator(".favourites tr").all_inner_texts():
        value, share, overall = line.split("\t")
        if share == "Of these":
            role = "product" if "bought" in value else "country"
            continue
        holders = set(bought[role].customer[bought[role][role].str.split().str.join(" ") == value])
        expected = (100 * each.index.isin(holders).mean() for each in (own, buyers))
        assert numbers(f"{share} {overall}") == shown(*expected)


def check_cohorts(lines, rows):
    months = rows[rows.amount > 0].assign(month=rows.date.dt.to_period("M"))
    first = months.groupby("customer").month.transform("min")
    for line in lines:
        month, _, figures = line.partition("\t")
        size, *shares = numbers(figures)
        active = months[first == month].groupby("month").customer.nunique()
        later = [active.get(pd.Period(month) + n + 1, 0) for n in range(len(shares))]
        assert [size, *shares] == shown(active.iloc[0], *(100 * n / size for n in later))


def test_the_trend_ends_at_todays_sizes_and_is_what_assign_gave(shop, shop_result):
    trend = shop_result.summary["trend"]
    today = shop_result.segments.query("segment >= 0").customers.tolist()
    then = segmentation.assign(shop, shop_result.model, as_of=trend["dates"][-2], report=False)
    assert [each["customers"][-1] for each in trend["segments"]] == today
    assert [each["customers"][-2] for each in trend["segments"]] == then.segments.query(
        "segment >= 0"
    ).customers.tolist()


def test_the_ledger_adds_up(retail):
    ledger = segmentation.segment(retail, k=1, as_of="2011-06-30", report=False).summary[
        "ledger_details"
    ]
    amount, is_later = retail.Quantity * retail.UnitPrice, retail.InvoiceDate >= "2011-07-01"
    kept = amount[retail.CustomerID.notna() & ~is_later]
    assert ledger["amount_read"] == pytest.approx(amount.sum())
    assert ledger["amount_returned"] == pytest.approx(-kept[kept < 0].sum())
    later = amount[retail.CustomerID.isna() & is_later]
    assert ledger["dropped_after_as_of"] == {
        "missing_customer": {"rows": len(later), "amount": pytest.approx(later.sum())}
    }
