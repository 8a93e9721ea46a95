"""What a user can say about a log."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from segmentation.core.errors import InputError, redact
from segmentation.sources.options import SourceOptions, as_texts
from segmentation.transactions.filters import parse_filters

GUEST_IDS = ("0", "-1", "guest", "anonymous")
COLUMN_OPTIONS = (
    "customer",
    "date",
    "amount",
    "quantity",
    "price",
    "order",
    "order_total",
    "discount_rate",
    "discount_amount",
    "refund",
    "status",
    "type",
    "currency",
    "product",
    "country",
    "consent",
)

_REPEATED = {
    "guest_ids": "--guest-id",
    "keep_ids": "--keep-id",
    "profile": "--profile",
    "count_status": "--count-status",
    "drop_status": "--drop-status",
}
_OPPOSITES = {"day_first": "--month-first", "overlap": "--no-overlap"}

Column = str | int | None


@dataclass(frozen=True)
class ReadOptions(SourceOptions):
    """The column and reading options of the command line, under the same names.

    A column is a name or a position from 1. An empty name means that the log has no such column.
    """

    customer: Column = None
    date: Column = None
    amount: Column = None
    quantity: Column = None
    price: Column = None
    order: Column = None
    order_total: Column = None
    discount_rate: Column = None
    discount_amount: Column = None
    refund: Column = None
    status: Column = None
    type: Column = None
    currency: Column = None
    product: Column = None
    country: Column = None
    consent: Column = None
    no_discount: bool = False
    decimal: str | None = None
    date_format: str | None = None
    day_first: bool | None = None
    where: Any = ()  # what `parse_filters` takes, which becomes a tuple of `Filter`
    exclude_customers: Any = None  # a file, or the ids
    guest_ids: Sequence[str] = GUEST_IDS
    keep_ids: Sequence[str] = ()
    count_status: Sequence[str] = ()
    drop_status: Sequence[str] = ()
    overlap: bool | None = None
    extra_columns: Sequence[str] = ()
    profile: Sequence[str] = ()
    feature_columns: Sequence[str] = field(default=(), repr=False)  # those among --features

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        for one, other in [("amount", "order_total"), ("discount_rate", "discount_amount")]:
            if getattr(self, one) and getattr(self, other):
                raise InputError(f"Give {flag(one)} or {flag(other)}, not both.")
        self._normalise(**{name: as_texts(getattr(self, name)) for name in _REPEATED})
        self._normalise(where=parse_filters(self.where), extra_columns=as_texts(self.extra_columns))
        if isinstance(self.exclude_customers, os.PathLike):
            self._normalise(exclude_customers=os.fspath(self.exclude_customers))
        elif not isinstance(self.exclude_customers, str | None):
            self._normalise(exclude_customers=tuple(map(str, self.exclude_customers)))
        if both := {*self.count_status} & {*self.drop_status}:
            raise InputError(f"{min(both)!r} is in both --count-status and --drop-status.")

    @property
    def guests(self) -> tuple[str, ...]:
        kept = {each.lower() for each in self.keep_ids}
        return tuple(each for each in self.guest_ids if each.lower() not in kept)

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        """Raises `InputError` for a keyword that is no option."""
        names = [each.name for each in fields(cls)]
        for name in keywords.keys() - set(names):
            hint = "".join(f" Did you mean {each}?" for each in get_close_matches(name, names, 1))
            raise InputError(f"There is no option {name!r} here.{hint}")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user has named, by role."""
        given = {role: getattr(self, role) for role in COLUMN_OPTIONS}
        return {role: str(name) for role, name in given.items() if name is not None}

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, leaving out credentials."""
        default = ReadOptions()
        names = [each.name for each in fields(self) if each.repr]
        return {n: getattr(self, n) for n in names if getattr(self, n) != getattr(default, n)}


def as_command(verb: str, logs: Sequence[str], options: Mapping[str, Any]) -> str:
    """A command to paste into a terminal. It holds no credentials."""
    words = [*map(redact, logs), *option_words(options)]
    return shlex.join(["segmentation", verb, *words, "--out", "segments"])


def option_words(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        if name == "where":
            words += [word for each in value for word in ("--where", str(each))]
        elif name in ("table", "join", "on"):
            words += [word for each in value for word in (flag(name), redact(each))]
        elif name in _REPEATED:
            for each in value or [""]:  # one that starts with a dash would pass for an option
                is_plain = each and not each.startswith("-")
                words += [_REPEATED[name], each] if is_plain else [f"{_REPEATED[name]}={each}"]
        elif isinstance(value, bool):
            words.append(flag(name) if value else _OPPOSITES[name])
        elif value is not None and not isinstance(value, tuple):
            words += [flag(name), redact(str(value))]
    return words


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
