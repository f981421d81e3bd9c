"""Files of reports. The name's ending gives the format: `.parquet`, or CSV that may be `.gz` or `.zst`."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from deniable.bulk.bits import Reports
from deniable.files.output import open_output
from deniable.files.rappor import reports_csv
from deniable.files.rappor.parquet import is_parquet
from deniable.files.sources import Source, open_bytes, place_error
from deniable.mechanisms.rappor.params import Params

_CODECS = {".gz": "gzip", ".zst": "zstd"}
_WRITE_BITS = 2**24


def list_files(source: Source) -> list[Source]:
    """A file itself, or all those under a folder, less hidden ones and markers such as `_SUCCESS`."""
    if source == "-" or not Path(source).is_dir():
        return [source]
    files: list[Source] = [
        path
        for path in sorted(Path(source).rglob("*"))
        if path.is_file() and not any(part.startswith((".", "_")) for part in path.relative_to(source).parts)
    ]
    if not files:
        raise place_error(source, "is a folder with no files in it")
    return files


def read_reports(source: Source, params: Params) -> Iterator[Reports]:
    """The reports of one file in their order, in batches of bounded size."""
    return (parse() for parse in split_reports(source, params))


def split_reports(source: Source, params: Params) -> Iterator[Callable[[], Reports]]:
    """The same batches, as tasks that can run on any thread."""
    ending = _get_ending(source)
    if is_parquet(source):
        from deniable.files.rappor.reports_parquet import split_reports_parquet

        yield from split_reports_parquet(source, params)
        return
    with open_bytes(source) as raw:
        try:
            text = (
                io.BufferedReader(pa.input_stream(raw, compression=_CODECS[ending]))
                if ending in _CODECS
                else raw
            )
            yield from reports_csv.split_csv(source, text, params)
        except OSError as error:
            raise place_error(source, f"is damaged or cut short ({error})") from None


def write_reports(target: Source | None, batches: Iterable[Reports], params: Params) -> None:
    """Write all the batches or, if making one of them fails, nothing."""
    ending = _get_ending(target or "-")
    with open_output(target) as stream:
        if is_parquet(target or "-"):
            from deniable.files.rappor.reports_parquet import write_parquet

            write_parquet(stream, batches, params)
            return
        # Compressed frames can follow one another, so each block is one.
        for block in _format_blocks(batches, _WRITE_BITS // max(params.k, 64)):
            stream.write(pa.compress(block, _CODECS[ending]) if ending in _CODECS else block)


def _format_blocks(batches: Iterable[Reports], rows: int) -> Iterator[bytes]:
    yield reports_csv.HEADER
    for batch in batches:
        for start in range(0, len(batch), rows):
            yield reports_csv.format_rows(batch[start : start + rows])


def _get_ending(source: Source) -> str:
    return Path(os.fspath(source)).suffix.lower()
