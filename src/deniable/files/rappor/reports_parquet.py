"""Reports as Parquet: `cohort`, and `bits` packed into bytes, the lowest first."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from deniable.bulk.bits import Reports
from deniable.files.rappor.report_columns import RowError, build_column, parse_reports, require_columns
from deniable.files.sources import Source, place_error
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params

FORMAT_VERSION = b"1"
_VERSION_KEY, _PARAMS_KEY, _FINGERPRINT_KEY = b"deniable.format", b"deniable.params", b"deniable.fingerprint"
_BATCH_BITS = 2**24


def split_parquet(source: Source, params: Params) -> Iterator[Callable[[], Reports]]:
    """A task for each batch of rows, which checks and packs it."""
    try:
        with parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as file:
            _check_metadata(file.metadata.metadata or {}, params)
            names = file.schema_arrow.names
            wanted, row = [names[index] for index in require_columns(names)], 0
            for batch in file.iter_batches(
                _BATCH_BITS // max(params.k, 64), columns=wanted, use_threads=False
            ):
                yield partial(_parse_batch, source, batch.select(wanted), row, params)
                row += len(batch)
    except InputError as error:
        raise place_error(source, error) from None
    except (pa.ArrowException, OSError) as error:
        raise place_error(source, f"cannot be read as Parquet ({error})") from None


def _check_metadata(metadata: dict[bytes, bytes], params: Params) -> None:
    """Files from other writers, such as Spark, have none."""
    if metadata.get(_VERSION_KEY, FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError("was written by a newer version of deniable; upgrade to read it")
    made_with = metadata.get(_PARAMS_KEY, str(params).encode()).decode(errors="replace")
    if made_with != str(params):
        raise InputError(f"was made with {made_with[:200]}, but the parameters say {params}")
    fingerprint = params.fingerprint.encode()
    if params.values is not None and metadata.get(_FINGERPRINT_KEY, fingerprint) != fingerprint:
        raise InputError("was made with another list of values, or with the list in another order")


def _parse_batch(source: Source, batch: Any, rows_before: int, params: Params) -> Reports:
    try:
        return parse_reports(batch.column(0), batch.column(1), params)
    except RowError as error:
        raise place_error(source, RowError(rows_before + error.row, error.column, error.cause)) from None


def write_parquet(stream: IO[bytes], batches: Iterable[Reports], params: Params) -> None:
    metadata = {_VERSION_KEY: FORMAT_VERSION, _PARAMS_KEY: str(params), _FINGERPRINT_KEY: params.fingerprint}
    schema = pa.schema({"cohort": pa.int32(), "bits": pa.binary((params.k + 7) // 8)}, metadata)
    # Noise does not compress.
    with parquet.ParquetWriter(stream, schema, compression="none", use_dictionary=["cohort"]) as writer:
        for batch in batches:
            columns = [pa.array(batch.cohorts, pa.int32()), build_column(batch.to_bytes())]
            writer.write_batch(pa.record_batch(columns, schema=schema))
