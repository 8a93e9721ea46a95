"""Which columns give a row's amount. Names suggest, and the values confirm or raise a question."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from segmentation.transactions import vocabulary
from segmentation.transactions.columns import Columns

_MONEY = re.compile(r"price|total|amount|amt|sales|revenue|value|spen[dt]|gross|net|paid|sum")
_NET = re.compile(r"^net|paid|(after|with)disc")
_NO_COUNT = re.compile(
    r"(id|key|code|no|nr|sku|zip)$|rating|score|age|year|month|week|day|hour|quarter|store|shop"
    r"|branch|categ|type|class|group|level|tier|rank|line|size|status|channel|region|index|^$"
)
_CONVERTED = re.compile(r"converted|settlement|settled|presentment|base|local|home")
_CURRENCY_SUFFIX = re.compile(rf"[\W_](in )?({'|'.join(vocabulary.CURRENCY_CODES)})\W*$", re.I)
_AGREEING = 0.95
_MOST_NUMERIC_COLUMNS = 60


def map_money(columns: Columns) -> None:
    """Give the money roles, the refund and the currency their columns."""
    chosen = {role for role, name in columns.given.items() if name}
    by_parts = bool({"quantity", "price"} & chosen)
    own = columns.export.columns if columns.export else {}
    if "order_total" in columns.positions.keys() | chosen or (
        own.get("order_total") and not by_parts and "amount" not in chosen
    ):
        columns.take("order_total")
    elif "amount" in chosen or (not by_parts and columns.best("amount")):
        _map_amount(columns, is_certain="amount" in chosen or "amount" in own)
    elif columns.best("quantity") and columns.best("price"):
        _map_product(columns, by_parts)
    elif not by_parts and columns.take("order_total"):
        if "order" not in columns.positions:
            columns.positions["amount"] = columns.positions.pop("order_total")
    elif columns.take("price"):
        if not {"price", "quantity"} & columns.given.keys():
            _check_lone_price(columns)
    elif not _take_total_of(columns, columns.best("quantity")):
        columns.lack("amount", "--amount, or --quantity and --price", _likely_amounts(columns))
    if "order_total" in columns.positions and "order" not in columns.positions:
        columns.lack("order", "--order, which --order-total needs")
    if not chosen & {"amount", "order_total", "price"}:
        columns.take("adjusted_total")
        if not columns.options.no_discount and "discount_rate" not in chosen:
            columns.take("discount_amount")  # which only a known export has a name for
        _prefer_converted(columns)
    _map_refund_and_currency(columns)


def _map_amount(columns: Columns, is_certain: bool) -> None:
    found = columns.best("amount")
    columns.take("quantity", strict=False)  # these two only give the sign
    columns.take("price", strict=False)
    if is_certain:
        columns.take("amount", found)
        return
    positions, numbers = columns.positions, columns.sample.numbers
    quantity = numbers(positions["quantity"]) if "quantity" in positions else None
    for column in found:
        if (amount := numbers(column)) is None:
            continue
        # It may be the amount before a discount, or the price of one unit.
        better = _after_discount(columns, amount, quantity)
        if better is None and quantity is not None:
            better = _equal_to(columns, amount * quantity, unlike=amount)
        if better is not None:
            positions["amount"] = better
            return
    columns.take("amount", found)
    if (amount := numbers(found[0])) is not None:
        price = numbers(positions["price"]) if "price" in positions else None
        if quantity is None:
            _check_not_a_count(columns, amount)
        elif price is None:
            _check_not_a_unit_price(columns, amount, quantity)
        elif _agree(amount, quantity * price):
            _ask_about_discount(columns, only_if_used=True)
        if "order" in positions:
            _check_not_an_order_total(columns, amount)


def _map_product(columns: Columns, by_parts: bool) -> None:
    columns.take("quantity")
    columns.take("price")
    if _discounts(columns) and not by_parts:
        quantity, price = (
            columns.sample.numbers(columns.positions[r]) for r in ("quantity", "price")
        )
        if quantity is not None and price is not None:
            net = _after_discount(columns, quantity * price, quantity)
            if net is not None:
                columns.positions["amount"] = net
                return
    _ask_about_discount(columns)


def _check_lone_price(columns: Columns) -> None:
    """A price is summed alone only if nothing could be its quantity or its total."""
    position = columns.positions["price"]
    if (price := columns.sample.numbers(position)) is None:
        return
    numeric = _numeric(columns)
    counts = [
        i for i, v in numeric.items() if _is_count(v) and not _NO_COUNT.search(columns.simple[i])
    ]
    if _take_total_of(columns, [position]):
        return
    unit_prices = (price / np.maximum(numeric[i], 1) for i in counts)
    if any(_equal_to(columns, each, unlike=price) is not None for each in unit_prices):
        return  # it is the line's total itself
    name = columns.names[position]
    with np.errstate(all="ignore"):
        totals = [
            i
            for i, values in numeric.items()
            if _MONEY.search(columns.simple[i])
            and _share(values > 1.5 * price, values + price) > 0.2
        ]
    if counts or totals:
        role, other = ("amount", totals[0]) if totals else ("quantity", counts[0])
        columns.ask(
            f"column {name!r} is a price, and {columns.names[other]!r} may be its "
            f'{"total" if totals else "quantity"}. If so, add --{role} "{columns.label(other)}". '
            f'If the price is its line\'s whole amount, add --amount "{columns.label(position)}".',
            **{role: columns.label(other)},
        )


def _take_total_of(columns: Columns, factors: list[int]) -> bool:
    """Take as the amount a column that is one of `factors` times another column."""
    numeric = _numeric(columns) if factors else {}
    for factor in factors:
        if (own := columns.sample.numbers(factor)) is None:
            continue
        for other, values in numeric.items():
            if other != factor and (_is_count(own) or _is_count(values)):
                total = _equal_to(columns, own * values, unlike=own)
                if total is not None and total != other:
                    net = _after_discount(columns, numeric[total], None)
                    columns.positions["amount"] = total if net is None else net
                    if net is None:
                        _ask_about_discount(columns, only_if_used=True)
                    return True
    return False


def _check_not_a_count(columns: Columns, amount: np.ndarray) -> None:
    if not _is_count(amount):
        return
    position, numbers = columns.positions["amount"], columns.sample.numbers
    prices = [columns.positions["price"]] if "price" in columns.positions else []
    for other in [*prices, *_numeric(columns)]:
        values, is_money = numbers(other), other in prices or _MONEY.search(columns.simple[other])
        if is_money and values is not None and np.nanmedian(values) > np.nanmedian(amount):
            total = _equal_to(columns, amount * values, unlike=values)
            if total is not None:
                columns.positions |= {"amount": total, "quantity": position}
                return
            count, price = columns.label(position), columns.label(other)
            columns.ask(
                f"column {columns.names[position]!r} holds small whole numbers, so it may count "
                f'units. Add --amount "{price}" if that is the total of a line, or --quantity '
                f'"{count}" --price "{price}" if it is for one unit; or else --amount "{count}".',
                amount=price,
            )
            return


def _check_not_a_unit_price(columns: Columns, amount: np.ndarray, quantity: np.ndarray) -> None:
    """An amount that stays near its product's usual one, whatever the quantity, is for one unit."""
    if not (products := columns.best("product")):
        return
    product = columns.sample.texts(products[0]).dictionary_encode().indices.to_numpy()
    known = (amount > 0) & (quantity > 0)
    logs = pd.DataFrame(np.log([amount[known], quantity[known]]).T)
    offsets = (logs - logs.groupby(product[known]).transform("mean")).to_numpy()
    amounts, quantities = (offsets**2).sum(axis=0)
    if np.count_nonzero(np.abs(offsets[:, 1]) > 0.1) >= 10 and amounts < 0.15 * quantities:
        name, count = (columns.label(columns.positions[role]) for role in ("amount", "quantity"))
        columns.ask(
            f"column {name!r} does not grow with {count!r}, so it may be the price of one unit. "
            f'If so, add --price "{name}". If it is the total of its line, add --amount "{name}".',
            price=name,
        )


def _check_not_an_order_total(columns: Columns, amount: np.ndarray) -> None:
    """An amount that stays the same while an order's items change is the whole order's."""
    positions, sample = columns.positions, columns.sample
    item = positions.get("price", next(iter(columns.best("product")), None))
    if item is None:
        return
    items = sample.numbers(item)  # as sizes, so that a return has the price of its sale
    if items is None:
        items = sample.texts(item).dictionary_encode().indices.to_numpy()
    lines = pd.DataFrame({"amount": amount, "item": items})
    orders = sample.texts(positions["order"]).dictionary_encode().indices.to_numpy()
    by_order = lines[sample.filled(positions["order"])].groupby(
        orders[sample.filled(positions["order"])]
    )
    distinct = by_order.nunique()
    mixed = distinct["item"] > 1
    is_constant = mixed.sum() >= 5 and (distinct["amount"][mixed] == 1).mean() >= _AGREEING
    if not is_constant or by_order["amount"].max()[mixed].nunique() < 3:
        return
    if "price" in positions:
        positions["order_total"] = positions.pop("amount")
        for role in ("quantity", "price"):
            positions.pop(role, None)
        return
    name = columns.label(positions["amount"])
    columns.ask(
        f"column {name!r} is the same on all the lines of an order. If it is the order's total, "
        f'add --order-total "{name}". If it is each line\'s, add --amount "{name}".',
        order_total=name,
    )


def _discounts(columns: Columns) -> list[int]:
    options = columns.options
    if options.no_discount or options.discount_rate or options.discount_amount:
        return []
    return [i for i in columns.free if vocabulary.is_discount(columns.names[i])]


def _after_discount(columns: Columns, gross: np.ndarray, quantity: np.ndarray | None) -> int | None:
    """The column that equals `gross` less a discount column, however that applies."""
    for discount in _discounts(columns):
        if (values := columns.sample.numbers(discount)) is not None:
            off = np.nan_to_num(values)
            ways = [
                off,
                gross * off,
                gross * off / 100,
                *([] if quantity is None else [off * quantity]),
            ]
            # "After discount" is named like a discount too, and would leave the true one as net.
            for way in ways:
                is_plausible = np.nansum(way) < np.nansum(gross) / 2
                if is_plausible and (net := _equal_to(columns, gross - way, gross)) is not None:
                    return net
    return None


def _ask_about_discount(columns: Columns, only_if_used: bool = False) -> None:
    for discount in _discounts(columns):
        values = columns.sample.numbers(discount)
        if only_if_used and (values is None or not np.nansum(values)):
            continue
        name = columns.label(discount)
        is_rate = values is None or np.nanmax(values) <= 1 or vocabulary.PERCENT.search(name)
        columns.ask(
            f"the amount is quantity × price, and column {columns.names[discount]!r} may reduce "
            f'it. Say how: --discount-rate "{name}" (0.1 is 10% off), '
            f'--discount-amount "{name}" (money off the line) or --no-discount.',
            **{"discount_rate" if is_rate else "discount_amount": name},
        )
        return


def _prefer_converted(columns: Columns) -> None:
    """A platform's converted amounts, where the rows are in several currencies."""
    converted, currency = columns.best("converted_amount"), columns.best("currency")
    filtered = {vocabulary.simplify(each.column) for each in columns.options.where}
    if converted and currency and columns.simple[currency[0]] not in filtered:
        several = len({each.upper() for each in columns.sample.distinct(currency[0])}) > 1
        if several and _companion(columns, "currency", "converted"):
            columns.positions["amount"] = converted[0]


def _map_refund_and_currency(columns: Columns) -> None:
    """A converted amount does not go with the refunds and the currency of the original."""
    position = columns.positions.get("amount", columns.positions.get("order_total"))
    name = "" if position is None else columns.names[position]
    found = _CONVERTED.search(name.lower())
    qualifier = found[0] if found else None
    if not qualifier and (suffix := _CURRENCY_SUFFIX.search(name)):
        has_original = any(columns.simple[i] == vocabulary.simplify(name) for i in columns.free)
        qualifier = suffix[2].lower() if has_original else None
    for role in ("refund", "currency"):
        if not qualifier or role in columns.given:
            columns.take(role)
        elif not columns.take(role, _companion(columns, role, qualifier)):
            unconverted = columns.best(role) if role == "refund" else []
            if unconverted and columns.best("currency"):
                columns.ask(
                    f"{name!r} is a converted amount, and the refunds in "
                    f"{columns.names[unconverted[0]]!r} may not be. Name their column with "
                    '--refund, or leave them out with --refund "".'
                )
            columns.take(role, unconverted)


def _companion(columns: Columns, role: str, qualifier: str) -> list[int]:
    """The columns that are named like a role's, with `qualifier` added."""
    return [
        i
        for i in columns.free
        if qualifier in (name := columns.names[i].lower())
        and vocabulary.is_named(role, name.replace(qualifier, ""))
    ]


def _likely_amounts(columns: Columns) -> list[int]:
    """Numeric columns, first those that are the product of two others or are named like money."""
    numeric = {i: v for i, v in _numeric(columns).items() if np.nanmedian(v) < 1e7}
    pairs = combinations(list(numeric.values())[:12], 2)
    products = {_equal_to(columns, one * other, np.maximum(one, other)) for one, other in pairs}

    def merit(column: int) -> tuple[bool, bool, bool, float]:
        name, values = columns.simple[column], numeric[column]
        has_cents = bool(np.nansum(values % 1))
        is_money = column in products or bool(_MONEY.search(name))
        return is_money, bool(_NET.search(name)), has_cents, float(np.nanmedian(values))

    ranked = sorted(numeric, key=merit, reverse=True)
    return [i for i in ranked if any(merit(i)[:3])] or ranked[::-1]


def _numeric(columns: Columns) -> dict[int, np.ndarray]:
    """The sampled sizes in each column that has no role and holds numbers."""
    found = {i: values for i in columns.free if (values := columns.sample.numbers(i)) is not None}
    return dict(list(found.items())[:_MOST_NUMERIC_COLUMNS])


def _equal_to(columns: Columns, expected: np.ndarray, unlike: np.ndarray) -> int | None:
    """The free column that holds `expected`, judged on the rows where that is not `unlike`."""
    telling = np.where(_close(expected, unlike) | (expected == 0), np.nan, expected)
    return next((i for i, values in _numeric(columns).items() if _agree(values, telling)), None)


def _agree(values: np.ndarray, others: np.ndarray) -> bool:
    return _share(_close(values, others), values + others) >= _AGREEING


def _close(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Equal but for rounding, which a rounded unit price multiplies."""
    return np.asarray(np.abs(values - others) <= 0.011 + 0.002 * others)


def _share(marks: np.ndarray, known: np.ndarray) -> float:
    """The share of `marks` where `known` is a number; 0 if that is under two rows."""
    own = marks[np.isfinite(known)]
    return float(own.mean()) if len(own) > 1 else 0.0


def _is_count(values: np.ndarray) -> bool:
    """Small whole numbers that start from one, and are not all alike."""
    known = values[(values > 0) & np.isfinite(values)]
    is_whole = len(known) > 0 and not (known % 1).any()
    return bool(
        is_whole and known.min() <= 2 and known.min() < known.max() and np.median(known) <= 30
    )
