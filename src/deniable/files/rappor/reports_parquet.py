"""Reports as Parquet: `cohort`, and `bits` packed into bytes, the lowest first."""

from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from deniable.bulk.bits import Reports
from deniable.files.rappor.parquet import split_parquet
from deniable.files.rappor.report_columns import build_column, parse_reports, require_columns
from deniable.files.sources import Source
from deniable.files.tables.columns import wrap_integers
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params

FORMAT_VERSION = b"1"
_VERSION_KEY = b"deniable.format"
_PARAMS_KEY = b"deniable.params"
_FINGERPRINT_KEY = b"deniable.fingerprint"
_BATCH_BITS = 2**24


def split_reports_parquet(source: Source, params: Params) -> Iterator[Callable[[], Reports]]:
    def choose(file: Any) -> tuple[int, int]:
        _check_metadata(file.metadata.metadata or {}, params)
        return require_columns(file.schema_arrow.names)

    def parse(table: Any) -> Reports:
        return parse_reports(table.column(0), table.column(1), params)

    return split_parquet(source, choose, parse, _BATCH_BITS // max(params.k, 64))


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


def write_parquet(stream: IO[bytes], batches: Iterable[Reports], params: Params) -> None:
    metadata = {_VERSION_KEY: FORMAT_VERSION, _PARAMS_KEY: str(params), _FINGERPRINT_KEY: params.fingerprint}
    schema = pa.schema({"cohort": pa.int32(), "bits": pa.binary((params.k + 7) // 8)}, metadata)
    # Noise does not compress.
    with parquet.ParquetWriter(
        stream,
        schema,
        compression="none",
        use_dictionary=["cohort"],
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        for batch in batches:
            columns = [wrap_integers(batch.cohorts).cast(pa.int32()), build_column(batch.to_bytes())]
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
