"""Reads SPSS and Stata files, with their value labels."""

import pickle
import sys
from subprocess import DEVNULL, PIPE, Popen

from deniable.files.sources import place_error
from deniable.files.tables.cells import spell
from deniable.files.tables.grids import FrameGrid
from deniable.files.tables.table import DataTable

MAX_CELLS = 10**8  # the file is read whole
_READ = """
import sys
_, reader, encoding, limit, *sys.path = sys.argv
import io, pickle, pandas, pyreadstat
data = sys.stdin.buffer.read()
def read(**options):
    return getattr(pyreadstat, reader)(io.BytesIO(data), encoding=encoding or None, **options)
frame, about = read(metadataonly=True)
most = int(limit) // about.number_columns
if (about.number_rows or 0) <= most:  # not every file states it
    frame, about = read(row_limit=most + 1)
pickle.dump((frame, about), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
"""


def read_labelled(name: str, data: bytes, reader: str, encoding: str | None) -> DataTable:
    """In a process of its own, because one damaged byte can crash ReadStat."""
    command = [
        sys.executable,
        "-P",
        "-c",
        _READ,
        reader,
        encoding or "",
        *map(str, [MAX_CELLS, *sys.path]),
    ]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        import pandas  # noqa: F401  # slow to load, so both processes do it at once

        frame, about = pickle.loads(process.communicate(data)[0])
    if max(about.number_rows or 0, len(frame)) * about.number_columns > MAX_CELLS:
        cause = f"has more than the limit of {MAX_CELLS:,} cells"
        raise place_error(name, f"{cause}. Save only the columns that you need, or save it as CSV.")
    declared = {column: dict(sorted(named.items())) for column, named in about.variable_value_labels.items()}
    titles = [(spell(title),) if title else () for title in about.column_labels]
    return DataTable.of_columns(name, FrameGrid(frame, declared), list(frame.columns), titles)
