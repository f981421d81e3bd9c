"""A user's table in memory, with the line that each row came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deniable.files.output import restore_text
from deniable.files.tables.cells import BLANK_WORDS, fold, list_values, parse_number, quote, spell
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError

_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}([., ']\d{3})+\s*")
_REGION_CODE = re.compile("[A-Z]{2,5}")


@dataclass(frozen=True)
class Labels:
    """A column as text: row i says `names[codes[i]]`, or nothing where `codes[i]` is −1.

    Spellings that differ only in case or spacing are one name, unless both are declared categories. Names
    come in their declared order, and are otherwise sorted, numbers by size.
    """

    codes: NDArray[np.int64]
    names: tuple[str, ...]
    aliases: Mapping[str, int]  # names, folded names, and the codes behind SPSS's and Stata's value labels
    is_declared: bool = False  # every name is a declared category, even if it looks like a number

    def index(self, label: object) -> int | None:
        """The code of a label, however the user typed it."""
        return self.aliases.get(spell(label), self.aliases.get(fold(label)))

    def count(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def to_categorical(self) -> "pd.Categorical[str]":
        return pd.Categorical.from_codes(self.codes, pd.Index(self.names))


@dataclass(frozen=True, eq=False)
class DataTable:
    """One row for each person. Methods that take a column accept any spelling that `find` does."""

    name: str
    frame: pd.DataFrame  # cells as the file held them; the index is the line number
    notes: tuple[str, ...] = ()  # what was left out, in sentences
    titles: Mapping[str, str] = field(default_factory=dict)  # column -> its question's text
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # in their declared order
    is_typed: bool = True  # in a spreadsheet or a text file, where a word such as NA stands for a blank
    row_word: str = "line"
    decimal: str | None = None  # the mark that the user named
    usual_decimal: str | None = "."  # how to read 1.234 when nothing else decides it
    private: bool = False  # the cells are true answers, so no message may show one
    blank_lines: tuple[int, ...] = ()  # rows that have cells, but nothing in any of them
    short_lines: tuple[int, ...] = ()  # rows with fewer cells than the header
    missing: tuple[tuple[str | None, str], ...] = ()  # a column (None: any) and a value that means no answer
    answer_columns: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.frame.columns)

    @property
    def lines(self) -> NDArray[np.int64]:
        return self.frame.index.to_numpy(np.int64)

    def error(self, cause: str, column: str | None = None, row: int | None = None) -> InputError:
        """An error that names the file, the column, and the line of the row at position `row`."""
        line = "" if row is None else f", {self.row_word} {self.lines[row]}"
        return InputError(
            f"{self.name}{line}{'' if column is None else ', column ' + quote(column)}: {cause}"
        )

    def matches(self, name: str) -> list[str]:
        """The columns with this name, in any case, or else with this question text."""
        wanted = fold(name)
        return (
            [column for column in self.columns if column == name]
            or [column for column in self.columns if fold(column) == wanted]
            or [column for column in self.columns if wanted and fold(self.titles.get(column, "")) == wanted]
        )

    def find(self, name: str) -> str:
        """The one column that `name` means, or an error with a suggestion."""
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise self.error(f"{len(found)} columns are called {quote(name)}. Rename all but one.")
        wanted = fold(name)
        known = {fold(title): column for column, title in self.titles.items()}
        known |= {fold(column): column for column in self.columns}
        close = get_close_matches(wanted, known, 1) or [text for text in known if wanted and wanted in text]
        hint = f" Did you mean {known[close[0]][:300]!r}?" if close else ""
        hint += f" The columns are {list_values(self.columns, 30)}."
        # Without a header, the "names" would be someone's answers.
        raise self.error(f"there is no column {quote(name)}.{'' if self.private else hint}")

    def keep(self, rows: NDArray[np.bool_], note: str = "") -> Self:
        """The table of just these rows, with a note about the others."""
        return replace(self, frame=self.frame[rows], notes=(*self.notes, note) if note else self.notes)

    def with_missing(self, given: Iterable[str], answer_columns: Iterable[str | None]) -> Self:
        """`given` holds the values that mean no answer, each alone or as COLUMN=VALUE."""
        missing = tuple(
            (self.find(column), fold(value)) if sign and self.matches(column) else (None, fold(text))
            for text in given
            for column, sign, value in [text.partition("=")]
        )
        named = tuple(self.find(name) for name in answer_columns if name is not None)
        return replace(self, missing=missing, answer_columns=named or self.columns[:1])

    def _list_missing(self, column: str) -> set[str]:
        """The 9 that means no answer to a question may be a real number of hours in another column."""
        listed = {value for own, value in self.missing if own in (None, column)}
        general = {value for own, value in self.missing if own is None and parse_number(value) is not None}
        if general and column not in self.answer_columns:
            texts = {fold(value) for value in self._factorize(column)[1]}
            others = [x for x in map(parse_number, texts - listed) if x is not None]
            for value in sorted(general & texts):
                if others and min(others) < (parse_number(value) or 0) < max(others):
                    cause = f"{value} is among its ordinary numbers. Say in which column it means no answer"
                    raise self.error(f"{cause}: {argument('missing', f'COLUMN={value}')}", column)
        return listed

    def with_blank_rows(self) -> Self:
        """A blank row between others is someone who answered nothing. Before or after them, it is nobody."""
        lines = self.lines
        inside = [line for line in self.blank_lines if lines[0] < line < lines[-1]]
        return (
            replace(self, frame=self.frame.reindex(np.union1d(lines, inside)), blank_lines=())
            if inside
            else self
        )

    def labels(self, column: str, keep: Iterable[str] = ()) -> Labels:
        """A column as text. Blanks (NA too, unless in `keep`) and the `missing` values get the code −1."""
        column = self.find(column)
        codes, values = self._factorize(column)
        named = self.value_labels.get(column, {})
        blank = self._list_missing(column) | {""}
        texts = [spell(named.get(value, value)) for value in values]
        if self.is_typed:
            texts = [*map(restore_text, texts)]
            blank |= BLANK_WORDS - {*map(fold, keep), *(["na"] if _lists_regions(texts) else [])}
        folded = [*map(fold, texts)]
        stored = [*map(fold, values)] if named else folded
        filled = [i for i in range(len(values)) if folded[i] not in blank and stored[i] not in blank]
        is_declared = bool(filled) and all(values[i] in named for i in filled)
        if is_declared:
            keys, rank = texts, {value: place for place, value in enumerate(named)}
            filled.sort(key=lambda i: rank[values[i]])
        else:
            keys, times = folded, np.bincount(codes + 1, minlength=len(values) + 1)[1:]
            filled.sort(key=lambda i: (_sort_key(stored[i]), -times[i]))  # the commonest spelling is shown
        places: dict[str, int] = {}
        names: list[str] = []
        recoded = np.full(len(values) + 1, -1)
        for i in filled:
            recoded[i] = places.setdefault(keys[i], len(places))
            if len(places) > len(names):
                names.append(texts[i])
        aliases = {text[i]: int(recoded[i]) for text in (stored, folded, keys) for i in filled}
        return Labels(recoded[codes], tuple(names), aliases, is_declared)

    def is_numeric(self, column: str) -> bool:
        """Whether every filled cell holds a number, TRUE or FALSE."""
        column = self.find(column)
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            return True
        texts = {fold(value) for value in self._factorize(column)[1]} - self._list_missing(column)
        return all(
            parse_number(text) is not None or parse_number(text, ",") is not None
            for text in texts - BLANK_WORDS - set(_TRUTH_VALUES)
        )

    def is_mostly_numeric(self, column: str) -> bool:
        """A few words among many numbers are a fault, which `numbers` names. They are not categories."""
        if self.is_numeric(column):
            return True
        names = self.labels(column).names
        numbers = sum(parse_number(fold(name).replace(",", ".")) is not None for name in names)
        return numbers > max(5, len(names) / 2)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column as numbers, NaN where blank or `missing`. TRUE is 1. Other text is an error."""
        column = self.find(column)
        if pd.api.types.is_numeric_dtype(self.frame[column]):
            numbers = self.frame[column].to_numpy(float, na_value=np.nan, copy=True)
            if np.isinf(numbers).any():
                raise self.error("infinity is not a usable number", column, int(np.isinf(numbers).argmax()))
            if self.missing:
                numbers[self.labels(column).codes < 0] = np.nan
            return numbers
        codes, values = self._factorize(column)
        blank = BLANK_WORDS | self._list_missing(column)
        texts = [fold(value) for value in values]
        readings: dict[str, list[float | None]] = {
            mark: [
                np.nan if text in blank else _read_number(value, text, mark)
                for value, text in zip(values, texts, strict=True)
            ]
            for mark in self.decimal or ".,"
        }
        return np.array([*self._choose_reading(column, codes, values, readings), np.nan], float)[codes]

    def counts(self, column: str, most: int) -> NDArray[np.float64]:
        """A column of whole numbers, NaN where blank. There, 5,100 and 5.100 can only mean thousands."""
        column = self.find(column)
        cells = self.frame[column]
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.map(
                lambda x: re.sub("[., ']", "", x) if isinstance(x, str) and _GROUPED.fullmatch(x) else x
            )
        numbers = replace(self, frame=cells.to_frame(), decimal=None).numbers(column)
        if (wrong := (numbers < 0) | (numbers > most) | (numbers % 1 > 0)).any():
            raise self.error(f"must be a whole number from 0 to {most:,}", column, int(wrong.argmax()))
        return numbers

    def _factorize(self, column: str) -> tuple[NDArray[np.intp], list[Any]]:
        try:
            codes, values = pd.factorize(self.frame[column])
        except (TypeError, NotImplementedError):
            raise self.error("holds lists or records, not one value in each row", column) from None
        return codes, values.tolist()

    def _choose_reading(
        self, column: str, codes: NDArray[np.intp], values: list[Any], readings: dict[str, list[float | None]]
    ) -> list[float | None]:
        """The numbers under the one decimal mark that fits the whole column."""

        def refuse(index: int, cause: str) -> InputError:
            shown = "the value" if self.private else quote(values[index])
            return self.error(f"{shown} {cause}", column, int(np.argmax(codes == index)))

        whole = [reading for reading in readings.values() if None not in reading]
        if not whole:
            best = min(readings.values(), key=lambda reading: reading.count(None))
            advice = f"Correct it; if it means no answer, use {argument('missing')}."
            raise refuse(best.index(None), f"is not a number like the column's others. {advice}")
        differing = [i for i, (a, b) in enumerate(zip(whole[0], whole[-1], strict=True)) if a != b and a == a]
        if differing and (self.usual_decimal is None or any("," in str(values[i]) for i in differing)):
            advice = f"Pass {argument('decimal', '.')} or {argument('decimal', ',')}"
            raise refuse(differing[0], f"could have a decimal mark or a thousands mark. {advice}")
        return whole[0]


def _read_number(value: object, text: str, mark: str) -> float | None:
    if isinstance(value, int | float):
        return float(value) if np.isfinite(value) else None
    return _TRUTH_VALUES.get(text, parse_number(text, mark))


def _lists_regions(texts: Sequence[str]) -> bool:
    """Among codes such as EU and APAC, NA is a place and not a blank."""
    others = {text for text in texts if text and text != "NA"}
    answers = {"YES", "NO", "TRUE", "FALSE"}
    return bool(others) and not others & answers and all(map(_REGION_CODE.fullmatch, others))


def _sort_key(text: str) -> tuple[bool, float, str]:
    number = parse_number(text)
    return number is None, number or 0.0, text
