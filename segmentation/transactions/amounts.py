"""A row's amount, from whichever money columns the log has."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import mul, or_
from typing import Any, NamedTuple

import numpy as np

from segmentation.core import money
from segmentation.core.jit import kernel
from segmentation.transactions.numbers import Numbers

NUMBERS = (
    "amount",
    "order_total",
    "adjusted_total",
    "quantity",
    "price",
    "discount_rate",
    "discount_amount",
    "refund",
)
# What comes off an amount. Logs write these with either sign, and blank for none.
DEDUCTIONS = ("discount_rate", "discount_amount", "refund")


class Amounts(NamedTuple):
    millionths: np.ndarray  # 0 where blank or unreadable
    blank: np.ndarray
    unreadable: np.ndarray
    refund: np.ndarray | None


def factors(roles: Mapping[str, Any]) -> list[str]:
    """The roles whose product is the size of the amount."""
    base = next(role for role in ("order_total", "amount", "price") if role in roles)
    return [base, "quantity"] if base == "price" and "quantity" in roles else [base]


def amount_rule(
    values: Mapping[str, Any],
    absolute: Callable[[Any], Any],
    zero_if_blank: Callable[[Any], Any],
    full_rate: float,
) -> tuple[Any, Any, Any]:
    """A line's size after discounts, whether it is a return, and whether its rate is impossible.

    `values` holds the money columns by role, as NumPy arrays or as SQL expressions alike.
    `full_rate` is the discount rate that takes everything off: 1 or 100.
    """
    base, *others = factors(values)
    size, impossible = absolute(reduce(mul, (values[r] for r in others), values[base])), False
    signed = [base] if base == "order_total" else sorted({base, "quantity", "price"} & {*values})
    if "discount_rate" in values:
        rate = absolute(zero_if_blank(values["discount_rate"])) / full_rate
        size, impossible = size * (1 - rate), rate > 1
    if "discount_amount" in values:
        size = size - absolute(zero_if_blank(values["discount_amount"]))
    return size, reduce(or_, (values[role] < 0 for role in signed)), impossible


def combine_amounts(numbers: dict[str, Numbers], percent_discount: bool) -> Amounts:
    """`numbers` holds the money columns by role. `percent_discount` goes by the rate's name."""
    in_percent = percent_discount and "%" not in numbers["discount_rate"].symbols
    values = {role: column.values for role, column in numbers.items()}
    if "adjusted_total" in values:
        adjusted = values["adjusted_total"]
        values["order_total"] = np.where(np.nan_to_num(adjusted), adjusted, values["order_total"])
    size, negative, impossible = amount_rule(
        values, np.abs, np.nan_to_num, 100 if in_percent else 1
    )
    unreadable = np.zeros(len(size), bool) | impossible
    for role in (*factors(numbers), *DEDUCTIONS):
        if role in numbers and (junk := numbers[role].unreadable) is not None:
            unreadable |= junk
    refund = None
    if "refund" in numbers:
        refunded = np.abs(np.nan_to_num(values["refund"]))
        unreadable |= refunded >= money.LARGEST_LINE
        refund = money.to_millionths(np.where(unreadable, 0, refunded))
    millionths, blank = np.empty(len(size), np.int64), np.empty(len(size), np.bool_)
    _to_millionths(size, negative, unreadable, millionths, blank)
    return Amounts(millionths, blank, unreadable, refund)


@kernel
def _to_millionths(
    size: np.ndarray,
    negative: np.ndarray,
    unreadable: np.ndarray,
    millionths: np.ndarray,
    blank: np.ndarray,
) -> None:
    """Fills `millionths` and `blank`, and adds amounts past the limit to `unreadable`."""
    for row in range(len(size)):
        amount = size[row]
        junk = unreadable[row] | (abs(amount) >= money.LARGEST_LINE)
        unreadable[row] = junk
        blank[row] = (amount != amount) & ~junk
        whole = np.int64(np.rint(amount * money.SCALE) if (amount == amount) & ~junk else 0.0)
        millionths[row] = -whole if negative[row] else whole
