"""How much room a table takes in a page. The reader's font is not known, so a broad one is assumed."""

from collections.abc import Sequence

from rich.cells import cell_len

from deniable.report.table import Table

# All in rem, as result.css has them for a table that is set tight.
_WIDTHS = (16, 20, 22, 25, 29, 34, 42, 50, 99)
_PADDING, _BROKEN_WORD, _SLOT = 0.5, 8.0, 3.8
_LETTER, _BOLD = 0.515, 1.12
_SLIM, _BROAD = frozenset(" .,:;'()[]-fijlrt\xa0"), frozenset("%@mwMW")


def bind(figure: str) -> str:
    """An interval may break after its "to", and nowhere else."""
    return figure.replace(" to ", "\xa0to ").replace("± ", "±\xa0")


def measure_text(text: str) -> float:
    slim, broad = sum(map(_SLIM.__contains__, text)), sum(map(_BROAD.__contains__, text))
    return _LETTER * (cell_len(text) - 0.4 * slim + 0.55 * broad)


def choose_wrapping(text: str) -> str:
    """A class that lets a long word, such as a URL, break anywhere, and keeps a short one whole."""
    if len(text) > 7 and _measure_longest_word([text]) > _BROKEN_WORD:
        return "long"
    return "" if " " in text else "word"


def choose_spans(table: Table, cells: Sequence[Sequence[str]]) -> list[str]:
    """For each column, a class for how much of a row's block it takes where the table is too wide."""
    columns = zip((column.heading for column in table.columns), *cells, strict=True)
    widths = (max(0.8 * measure_text(heading), *map(measure_text, set(texts))) for heading, *texts in columns)
    return ["" if width < _SLOT else "wide" if width < 3 * _SLOT else "whole" for width in widths]


def measure_width(table: Table, cells: Sequence[Sequence[str]]) -> int:
    """The least width at which no figure or ordinary word is broken, rounded up to one that has a class."""
    needed = 0.0
    for column, texts in zip(table.columns, zip(*cells, strict=True), strict=True):
        body = _measure_longest_word([*map(bind, texts)] if column.format else texts)
        needed += _PADDING + min(max(body, _BOLD * _measure_longest_word([column.heading])), _BROKEN_WORD)
    return next((width for width in _WIDTHS if width >= needed), _WIDTHS[-1])


def _measure_longest_word(texts: Sequence[str]) -> float:
    return max(map(measure_text, set(" ".join(texts).split(" "))))
