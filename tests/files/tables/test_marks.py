import csv
import io
import re

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from deniable.files.tables.marks import count_separators

CELL = r'(?:"(?:[^"\n]|"")*"|[^",\n]*)'


def count(lines):
    text = np.frombuffer("".join(line + "\n" for line in lines).encode(), np.uint8)
    return count_separators(text, (np.flatnonzero(text == ord("\n")) + 1).astype(np.int32), ",").tolist()


@given(st.lists(st.lists(st.text('a ,"é', max_size=70), min_size=1, max_size=6), min_size=1), st.booleans())
def test_separators_inside_quotes_are_not_counted(rows, quotes_all):
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL
    csv.writer(text, lineterminator="\n", quoting=quoting).writerows(rows)
    assert count(text.getvalue().splitlines()) == [len(row) - 1 for row in rows]


@given(st.integers(0, 130), st.lists(st.text('a ,"', max_size=6), min_size=1, max_size=3))
@example(0, ['"a', 'b"'])
@example(61, ['a"b"'])
@example(60, ['"a"b'])
def test_a_quote_that_is_not_around_a_whole_cell_proves_nothing(before, lines):
    is_plain = all(re.fullmatch(f"{CELL}(?:,{CELL})*", line) for line in lines)
    counts = count(["a" * before, *lines])
    assert min(counts) >= 0 if is_plain else set(counts) == {-1}
