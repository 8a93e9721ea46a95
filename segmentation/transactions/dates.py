"""Dates in any format, as the calendar days that the log wrote.

A value is read whole or not at all. The time is cut off first, and what is left has few distinct
values, each of which is parsed once.
"""

import re
from datetime import date, datetime
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.core import days
from segmentation.core.errors import InputError
from segmentation.core.jit import GOLDEN, int64, kernel, uint64
from segmentation.core.keys import group, keys_of
from segmentation.core.strings import Spans, contiguous, from_buffers, lookup, same, spans, word
from segmentation.sources.table import as_bytes, displayed
from segmentation.transactions import languages, vocabulary
from segmentation.transactions.formats import AmbiguousFormat, Evidence, ValueFormat
from segmentation.transactions.numbers import read_numbers

# Stand-ins for a day, far below any real one.
BLANK, UNREADABLE, ABSURD = -(2**31), -(2**31) + 1, -(2**31) + 2

_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_RECENT_BITS = 15
_SERIAL_OF_1970 = 25_569
_FIRST_EPOCH_DAY = 7_305  # 1990. A smaller number is some other run of digits.
_FRACTION = r"(?:[.,]\d+|:\d{3,})?"
_HALF_DAY, _OFFSET = r"(?: ?[ap]\.?m\b\.?)?", r"(?: ?[-+]\d\d?(?::?\d\d)?)?"
_ZONE = r"(?: ?(?:z|utc|gmt|[ecmp][sd]t|[cew]es?t|[bij]st|msk|ae[sd]t)\b)?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d{_FRACTION})?{_HALF_DAY}"
_ENDING = rf"{_ZONE}{_OFFSET}(?: [a-z]{{2,5}}| ?\(?\[?[a-z]+/[a-z_/]+\]?\)?| \([a-z ]+\))?\s*$"
_LAST_TIME = rf"(?i)^t?{_CLOCK}{_ENDING}"
# Each leaves the date in its first group, and its second if there is one.
_TIMES = (
    # Joined to a whole date by a colon or a dot, as SAS and web servers write it.
    r"(?i)^(\d\d?[-/.]?\pL+[-/.]?(?:\d\d){1,2}|\d+[-/.]\d\d?[-/.]\d+|\d{4}:\d\d:\d\d|\d{8}"
    r"|.* \d{4}|\d{4} \pL+ \d\d?)[-:._]"
    rf"\d\d?[:.]\d\d(?:[:.]\d\d{_FRACTION})?{_HALF_DAY}{_ENDING}()",
    rf"(?i)^(.*[\s,t@]){_CLOCK}{_ENDING}()",
    rf"(?i)^(|.*[\s,t@]){_CLOCK}{_ZONE}(?: ?[-+]\d\d:?\d\d)?([\s,].*)$",
    r"^(.*\D)\d\d?[時时点]\d\d?分(?:\d\d?秒)?()$",
)
_TIME_FORMAT = re.compile(r"[ T,]*(%[HI]:%M.*|%[TRX].*)")
_TIME_ALONE = re.compile(r"\D*\d\d?:\d\d:\d\d\D*")
_TOKENS = re.compile(r"\d+|[^\W\d_]+")
_TRAILER = re.compile(
    r"([ t]\d\d?[.h]\d\d(\.\d+)* ?([ap]m)?| \d\d? ?[ap]m|(?<=\d{8})[ t]\d{4,6}\S*|(?<=\d)z)$"
)


def read_days(column: pa.Array | pa.ChunkedArray, value_format: ValueFormat) -> np.ndarray:
    """Days since 1970 as int32, or BLANK, UNREADABLE or ABSURD."""
    column = contiguous(column)
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        return _from_timestamps(column)
    if pa.types.is_dictionary(column.type):
        distinct = np.append(read_days(column.dictionary, value_format), np.int32(BLANK))
        return distinct.take(column.indices.cast(pa.int32()).fill_null(len(distinct) - 1))
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if numeric and not value_format.date_format:
        return _from_numbers(column.to_numpy(zero_copy_only=False).astype(np.float64))
    raw = as_bytes(column)
    form = value_format.date_format
    runs, codes, texts, times = _day_parts(raw)
    is_cut_well = _is_cut_well(texts, times)
    by_text = np.full(len(texts), UNREADABLE, np.int32)
    by_text[is_cut_well] = _from_texts(
        texts.filter(is_cut_well), value_format, form and _TIME_FORMAT.sub("", form)
    )
    result = lookup(by_text.take(codes), runs)
    if result.min(initial=0) <= UNREADABLE and (failed := result == UNREADABLE).any():
        # The time may stand before the year, as in "Mon Jan 2 08:26:00 UTC 2024".
        texts = displayed(raw.filter(failed))
        distinct = (texts if form else _without_times(texts)).dictionary_encode()
        again = _from_texts(distinct.dictionary, value_format, form).take(distinct.indices)
        result = result.copy()
        result[failed] = np.maximum(again, UNREADABLE)
    return result


def date_evidence(column: pa.Array | pa.ChunkedArray) -> Evidence:
    """What the values show of the order of day, month and year."""
    raw = as_bytes(contiguous(column))
    runs, codes, texts, times = _day_parts(raw)
    is_cut_well = _is_cut_well(texts, times)
    others = raw.filter(~is_cut_well.take(codes).take(runs))
    texts = displayed(pa.concat_arrays([texts.filter(is_cut_well), others]))
    texts = displayed(_without_times(texts).unique())
    evidence = Evidence()
    for text in texts.filter(
        pc.match_substring_regex(texts, r"\d\D+\d+\D+\d|^\d\d\D\pL+\D\d\d$")
    ).to_pylist():
        by_day, by_month = _readings(text)
        if (by_day is None) != (by_month is None):
            evidence.day_first.setdefault(by_month is None, text)
        if re.fullmatch(r"\d\d\W(\d\d|[^\W\d]+)\W\d\d", text):
            evidence.short_dates.add(text)
    return evidence


def _is_cut_well(texts: pa.Array, times: pa.Array) -> np.ndarray:
    """Whether what was cut off each text is a time and no more, and the cut split no number."""
    ends_well = pc.invert(pc.match_substring_regex(texts, r"[0-9:]$"))
    is_time = pc.and_(ends_well, pc.match_substring_regex(times, _LAST_TIME))
    return np.array(pc.or_(pc.equal(pc.binary_length(times), 0), is_time), bool)


def _without_times(texts: pa.Array) -> pa.Array:
    """Each text less the first kind of time that it has."""
    left = pc.match_substring_regex(texts, r"[:.時时点]")
    for pattern in _TIMES:
        if not pc.any(left).as_py():
            break
        own = texts.filter(left)
        cut = pc.replace_substring_regex(own, pattern, r"\1 \2", max_replacements=1)
        texts = pc.replace_with_mask(texts, left, cut)
        left = pc.replace_with_mask(left, left, pc.equal(cut, own))
    return texts


def _from_timestamps(column: pa.Array) -> np.ndarray:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    elif column.type.tz not in (None, "UTC"):
        column = pc.local_timestamp(column)
    ticks = column.view(pa.int64())
    result = _plausible(
        (ticks.fill_null(0) if ticks.null_count else ticks).to_numpy() // _PER_DAY[column.type.unit]
    )
    if column.null_count:
        result[np.array(column.is_null())] = BLANK
    return result


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Spreadsheet serials, 19970101 and epoch times, which their sizes tell apart."""
    known = np.nan_to_num(numbers, nan=0, posinf=0, neginf=0)
    result = np.floor(known) - _SERIAL_OF_1970
    for smallest, per_day in zip((1e8, 1e11, 1e14, 1e17), _PER_DAY.values(), strict=True):
        if (epoch := known >= smallest).any():
            result[epoch] = np.floor(known[epoch] / per_day)
    result = _plausible(np.where((known >= 1e8) & (result < _FIRST_EPOCH_DAY), 0, result))
    # As epoch times, these would be before 1990 or after 2032: they are 19970101 and a time.
    for digits, first_year in [(2, 1990), (4, 1900), (6, 1900)]:
        year = known / 10 ** (digits + 4)
        known = np.where((year >= first_year) & (year < 2100), known // 10**digits, known)
    if (compact := (known >= 1e7) & (known < 1e8)).any():
        distinct = pa.array(known[compact].astype(np.int64)).dictionary_encode()
        each = [_day(n // 10_000, n // 100 % 100, n % 100) for n in distinct.dictionary.to_pylist()]
        result[compact] = np.array([UNREADABLE if d is None else d for d in each])[distinct.indices]
    result[np.isnan(numbers)] = BLANK
    return result


def _plausible(day: np.ndarray) -> np.ndarray:
    if day.size and (day.min() < days.EARLIEST or day.max() > days.LATEST):
        day = np.where((day < days.EARLIEST) | (day > days.LATEST), ABSURD, day)
    return day.astype(np.int32)


def _from_texts(raw: pa.Array, value_format: ValueFormat, form: str | None) -> np.ndarray:
    texts = displayed(raw)
    result = np.empty(len(texts), np.int32)
    numeric = np.array(pc.match_substring_regex(texts, r"^-?\d+([.,]\d+)?$")) & (not form)
    if numeric.any():
        numbers = read_numbers(pc.replace_substring(texts.filter(numeric), ",", "."), ".")
        result[numeric] = _from_numbers(numbers.values)
    result[~numeric] = [_parse(t, value_format, form) for t in texts.filter(~numeric).to_pylist()]
    return result


@lru_cache(maxsize=1 << 16)
def _parse(text: str, value_format: ValueFormat, form: str | None) -> int:
    if text.lower() in vocabulary.MISSING or text.startswith("0000-00-00"):
        return BLANK
    if form:
        try:
            when = datetime.strptime(text.rstrip(" T,"), form)
        except (ValueError, re.error):
            return UNREADABLE
        return _day(when.year, when.month, when.day) or UNREADABLE
    by_day, by_month = _readings(text)
    if by_day == by_month:
        return UNREADABLE if by_day is None else by_day
    if value_format.day_first is None:
        raise AmbiguousFormat(
            f"holds {text!r}, and no date shows whether the day or the month comes first. "
            "Add --day-first or --month-first."
        )
    day = by_day if value_format.day_first else by_month
    if day is None and not value_format.day_order_given:
        raise InputError(
            f"holds {text!r}, but other dates put the "
            f"{'day' if value_format.day_first else 'month'} first. "
            "Choose with --day-first or --month-first."
        )
    return UNREADABLE if day is None else day


@lru_cache(maxsize=1 << 16)
def _readings(text: str) -> tuple[int | None, int | None]:
    """The day that `text` means if days come first, and if months do."""
    text = languages.fold(text[:100]).strip()
    if _TIME_ALONE.fullmatch(text):
        return None, None
    found = _read_tokens(_date_tokens(text))
    return _read_tokens(_date_tokens(_TRAILER.sub("", text))) if found == (None, None) else found


def _read_tokens(tokens: list[str]) -> tuple[int | None, int | None]:
    numbers = [token for token in tokens if token.isdecimal()]
    months = [
        month for token in tokens if not token.isdecimal() and (month := _months().get(token))
    ]
    if len(tokens) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return None, None
    year_first = len(numbers[0]) == 4
    digits = numbers.pop(0 if year_first else -1)
    if len(digits) not in (2, 4):
        return None, None
    year = int(digits) + (0 if len(digits) == 4 else 1900 if int(digits) >= 69 else 2000)
    first, second = months + [int(number) for number in numbers]
    month_first = _day(year, first, second)
    day_first = month_first if year_first or months else _day(year, second, first)
    return (ABSURD, ABSURD) if ABSURD in (day_first, month_first) else (day_first, month_first)


def _date_tokens(text: str) -> list[str]:
    """The numbers and words of a date, less weekdays and words such as "of"."""
    tokens = [
        t for t in _TOKENS.findall(text) if t.isdecimal() or t in _months() or t not in _fillers()
    ]
    # "mar" is also Tuesday, in three languages.
    if len(tokens) == 4 and _months().get(tokens[0]) == 3:
        tokens = tokens[1:] if _months().get(tokens[2]) or len(tokens[3]) == 4 else tokens
    if len(tokens) == 1 and len(tokens[0]) == 8:
        return [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    return tokens


@cache
def _months() -> dict[str, int | None]:
    calendars = languages.section("calendar")
    return languages.meanings([dict(enumerate(each["months"], 1)) for each in calendars], None)


@cache
def _fillers() -> set[str]:
    listed = languages.phrases("calendar", "weekdays") | languages.phrases("calendar", "fillers")
    return {word for each in listed for word in each.split()}


def _day(year: int, month: int, day_of_month: int) -> int | None:
    try:
        day = days.to_day(date(year, month, day_of_month))
    except (ValueError, OverflowError):
        return None
    return day if days.EARLIEST <= day <= days.LATEST else ABSURD


def _day_parts(raw: pa.Array) -> tuple[np.ndarray, np.ndarray, pa.Array, pa.Array]:
    """Each row's run and each run's code; then each code's text before its time, and a time.

    Values of one code have the same text before the time, and times of the same length.
    """
    values = spans(raw)
    runs, starts, cuts, lengths = (np.empty(len(raw), np.int32) for _ in range(4))
    count = _cut_times(values, np.zeros(1 << _RECENT_BITS, np.int32), runs, starts, cuts, lengths)
    before = Spans(starts[:count], cuts[:count], values.data)
    codes, firsts = group(keys_of(before), within=lengths[:count], texts=before)
    starts, cuts, ends = starts[firsts], cuts[firsts], starts[firsts] + lengths[firsts]
    return runs, codes, _slices(values.data, starts, cuts), _slices(values.data, cuts, ends)


def _slices(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.Array:
    offsets = np.append(0, (ends - starts).cumsum()).astype(np.int32)
    taken = data[np.repeat(starts - offsets[:-1], ends - starts) + np.arange(offsets[-1])]
    return from_buffers(offsets, taken, pa.binary())


@kernel
def _cut_times(
    values: Spans,
    recent: np.ndarray,
    runs: np.ndarray,
    cut_starts: np.ndarray,
    cut_ends: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Find each value's text before `hh:`. Most values of one text and length share a run.

    In a log that is not in order of date, `recent` finds the run by a hash of the text.
    """
    starts, ends, data = values
    count = run = length = previous = size = int64(0)
    for row in range(len(runs)):
        start, end = int64(starts[row]), int64(ends[row])
        # Usually this row's time starts where the last one's did.
        cut = start + length
        if not (
            cut + 2 < end and data[uint64(cut + 2)] == 58 and data[uint64(cut)] > 47 and length
        ):
            cut = start + 6
            while cut < end and data[cut] != 58:
                cut += 1
            cut = end if cut >= end else cut - 2 + (not 48 <= data[cut - 2] <= 57)
        if not (
            count and end - start == size and same(data, start, cut, previous, previous + length)
        ):
            previous, length, size = start, cut - start, end - start
            text = word(data, start, cut) * GOLDEN + word(data, max(start, cut - 8), cut)
            place = ((text + uint64(size)) * GOLDEN) >> uint64(64 - _RECENT_BITS)
            run = int64(recent[place])
            if not (
                count
                and lengths[run] == size
                and same(data, start, cut, int64(cut_starts[run]), int64(cut_ends[run]))
            ):
                cut_starts[count], cut_ends[count], lengths[count] = start, cut, size
                run = recent[place] = count
                count += 1
        runs[row] = run
    return count
