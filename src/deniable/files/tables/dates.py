"""Days, however a warehouse or a spreadsheet has spelt them."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

Day = date | int  # a whole number is a day of the experiment

_TIME = r"(?:[T\s,].*)?"
_YEAR_FIRST = re.compile(r"(\d{4})\s?[-/.年]\s?(\d{1,2})\s?[-/.月]\s?(\d{1,2})[.日]?" + _TIME)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:\.0+|T.*)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])\s?(\d{1,2})\2\s?(\d{4}|\d\d)" + _TIME)
_NUMBER = re.compile(r"(?:(?:day|week|d|w)\s?)?(\d{1,13})(?:\.0+)?", re.IGNORECASE)
_SERIAL = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?")  # a spreadsheet's count of days, from 1982 to 2091
_NAMED_MONTH = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?", re.IGNORECASE)
_LONGEST = 60
_ADVICE = "Write days like 2026-03-31."


class DayError(ValueError):
    """`index` is the place of the text that cannot be read."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_days(texts: Sequence[str], day_first: bool | None = None, advice: str = _ADVICE) -> list[Day]:
    """The day that each text names, as written: a time and its zone are ignored.

    01/02/2026 is read in the order that the other texts prove, or else as `day_first` says.
    """
    readings = {first: [_parse_day(text, first) for text in texts] for first in (True, False)}
    orders = [day_first] if day_first is not None else [True, False]
    if day_first is None and not any("/" in text or "-" in text for text in texts):
        orders = [True] if None not in readings[True] else orders  # 01.02.2026 is the first of February
    whole = [readings[first] for first in orders if None not in readings[first]]
    if not whole:
        index = max(readings[first].index(None) for first in orders)
        raise DayError(index, f"{texts[index][:_LONGEST]!r} is not a day. {_ADVICE}")
    for index, (one, other) in enumerate(zip(whole[0], whole[-1], strict=True)):
        if one != other:
            raise DayError(index, f"{texts[index]!r} may be {one} or {other}. {advice}")
        if type(one) is not type(whole[0][0]):
            raise DayError(index, f"{texts[index]!r} and {texts[0]!r} mix dates with day numbers")
    return [day for day in whole[0] if day is not None]


def parse_moments(texts: Sequence[str]) -> list[datetime]:
    """Dates with their times on the clock, whatever the zone. A bare number is no date here."""
    moments = []
    for index, (text, day) in enumerate(zip(texts, parse_days(texts), strict=True)):
        if not isinstance(day, date) or _SERIAL.fullmatch(text) or text.isdigit():
            raise DayError(index, f"{text!r} is not a date. {_ADVICE}")
        hours, minutes, seconds, half = clock.groups("0") if (clock := _CLOCK.search(text)) else "0000"
        hour = int(hours) if half == "0" else int(hours) % 12 + (12 if half.lower() == "pm" else 0)
        since = timedelta(hours=hour, minutes=int(minutes), seconds=float(seconds))
        moments.append(datetime.combine(day, time()) + since)
    return moments


def _parse_day(text: str, day_first: bool) -> Day | None:
    try:
        return _read_day(text.strip(), day_first) if len(text) <= _LONGEST else None
    except (ValueError, OverflowError):
        return None


def _read_day(text: str, day_first: bool) -> Day | None:
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return date(*map(int, match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        return date(year + 2000 if year < 100 else year, *((second, first) if day_first else (first, second)))
    if match := _SERIAL.fullmatch(text):
        return date(1899, 12, 30) + timedelta(int(match[1]))
    if match := _NUMBER.fullmatch(text):
        number, digits = int(match[1]), len(match[1])
        if digits in (10, 13):  # Unix time, in seconds or milliseconds
            return date(1970, 1, 1) + timedelta(seconds=number // 10 ** (digits - 10))
        return number if digits <= 4 else None
    if _NAMED_MONTH.search(text):
        import pandas as pd  # slow to load

        day = pd.Timestamp(text).date()
        return day if day.year >= 1970 else None  # without a year, days cannot be put in order
    return None
