"""From true values to reports."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deniable.bulk.bits import Reports, count_words, join_reports
from deniable.bulk.client_secrets import RepeatCounter, derive_secrets
from deniable.bulk.encoder import BulkEncoder
from deniable.files.output import refuse_overwrite
from deniable.files.rappor.reports import write_reports
from deniable.files.rappor.secret import load_secret
from deniable.files.sources import Source
from deniable.mechanisms import coins
from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.encoder import SECRET_BYTES
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params
from deniable.mechanisms.yes_no import read_yes_no
from deniable.rappor.encoding.true_values import ValueBatch, load_values
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_params
from deniable.report.formats import count_of
from deniable.report.untyped import Result

if TYPE_CHECKING:
    import pandas as pd

_CHUNK_WORDS = 2**17


@dataclass(frozen=True, kw_only=True, repr=False)
class Encoded(Result):
    """What `encode` did, and the reports unless they went to a file. `sum_reports` and `decode` take it."""

    params: Params
    batches: Sequence[Reports] | None  # joining them would take longer than making them did

    @property
    def reports(self) -> Reports:
        return join_reports(self.get_batches(self.params), self.params.k)

    def get_batches(self, params: Params) -> Sequence[Reports]:
        if self.batches is None:
            raise InputError("these reports were written to a file: pass the file's name")
        if str(params) != str(self.params) or params.values not in (None, self.params.values):
            raise InputError(f"the reports were made with other parameters or values ({self.params})")
        return self.batches

    def tidy(self) -> "pd.DataFrame":
        """A row a report, in the order of the values: `cohort`, and `irr` with bit k − 1 first."""
        import pandas as pd

        reports = self.reports
        texts = reports.to_characters().view(f"S{reports.k}").ravel().astype(str)
        return pd.DataFrame({"cohort": reports.cohorts.astype(int), "irr": texts})


def encode(
    values: Any,
    params: ParamsInput,
    *,
    candidates: CandidatesInput | None = None,
    secret_file: Source | None = None,
    output: Source | None = None,
    progress: Callable[[int], None] | None = None,
) -> Encoded:
    """Randomize each value into a report, keeping their order.

    `values` is a file, a sequence, or a DataFrame with `value` and optionally `client` and `cohort`.
    `candidates` lists the values of Basic RAPPOR. A client's permanent noise lasts for this run, or for
    as long as `secret_file` is kept. With `output`, reports stream to that file in bounded memory.
    """
    inputs = [x for x in (values, params, candidates, secret_file) if isinstance(x, str | os.PathLike)]
    params = load_params(params, candidates)
    params.require_noise()
    if candidates is not None and not params.is_basic:
        raise InputError("only Basic RAPPOR (hash index) needs --candidates to encode")
    if secret_file is not None and params.is_one_time:
        raise InputError(
            f"with {params.variant} a client may report once only, so there is no secret to keep"
        )
    with ExitStack() as cleanup:
        run = _Run(params, secret_file, RepeatCounter(cleanup), progress)
        batches = run.encode(load_values(values, params.m))
        if output is None:
            return run.describe(list(batches))
        refuse_overwrite(output, *inputs)
        write_reports(output, batches, params)
        return run.describe(None)


class _Run:
    """One pass over the values, with the tallies that the user is told of."""

    def __init__(
        self,
        params: Params,
        secret_file: Source | None,
        seen: RepeatCounter,
        progress: Callable[[int], None] | None,
    ) -> None:
        self._params, self._seen, self._progress = params, seen, progress
        self._locate = make_locator(params)
        self._keeps_secret = secret_file is not None
        self._master = coins.random_bytes(SECRET_BYTES) if secret_file is None else load_secret(secret_file)
        self._rows = self._blank_lines = self._outside = self._repeats = 0

    def encode(self, batches: Iterable[ValueBatch]) -> Iterator[Reports]:
        for batch in batches:
            self._tally(batch)
            yield from self._encode_batch(batch)
        if not self._rows:
            raise InputError("there are no values to encode")
        self._repeats = self._seen.count()
        if self._repeats and self._params.is_one_time:
            raise InputError(
                f"client ids repeat, in {count_of(self._repeats, 'row')}, but with {self._params.variant} a "
                "client may report once only. Keep one row a client, or use both noisy steps: f above 0, "
                "with p and q between 0 and 1."
            )

    def _encode_batch(self, batch: ValueBatch) -> Iterator[Reports]:
        if self._keeps_secret and len(batch.codes) and not (batch.clients and all(batch.clients)):
            raise InputError(
                "--secret-file keeps each client's permanent noise, so every row needs a client id"
            )
        encoder, step = BulkEncoder(self._params, batch.distinct), _CHUNK_WORDS // count_words(self._params.k)
        for start in range(0, len(batch.codes), step):
            rows = slice(start, start + step)
            codes, cohorts = batch.codes[rows], None if batch.cohorts is None else batch.cohorts[rows]
            if batch.clients:
                secrets = derive_secrets(self._master, batch.clients[rows])
                self._seen.add(secrets)
                yield encoder.encode(codes, secrets, cohorts)
            else:
                yield encoder.encode_once(codes, cohorts)
            if self._progress:
                self._progress(len(codes))

    def _tally(self, batch: ValueBatch) -> None:
        self._rows += len(batch.codes)
        self._blank_lines += batch.blank_lines
        outside = np.array([not self._is_in_domain(value) for value in batch.distinct], bool)
        self._outside += int(np.count_nonzero(outside[batch.codes]))

    def _is_in_domain(self, value: object) -> bool:
        return read_yes_no(value) is not None if self._params.is_yes_no else bool(self._locate(value, 0))

    def describe(self, batches: Sequence[Reports] | None) -> Encoded:
        params, warnings = self._params, []
        if self._repeats:
            warnings.append(
                f"Client ids repeat, in {count_of(self._repeats, 'row')}. A client's reports share its "
                "permanent noise, but decode takes each report to be from a different client, so its "
                "intervals would be too narrow. Decode one report a client at a time."
            )
        if self._outside:
            kind = (
                "yes or no" if params.is_yes_no else "on the list" if params.is_basic else "text under 64 KiB"
            )
            sent = "no" if params.is_yes_no else "no value"
            warnings.append(
                f'Values that are not {kind} were reported as "{sent}": {self._outside:,} of them.'
            )
        return Encoded(
            title="RAPPOR reports",
            sentence=f"Encoded {count_of(self._rows, 'value')} with {params.variant}. "
            f"One report costs ε = {format_epsilon(params.epsilon_one)}.",
            data={
                "n": self._rows,
                "repeated_clients": self._repeats,
                "outside_domain": self._outside,
                "privacy": {"epsilon_one": params.epsilon_one, "epsilon_infinity": params.epsilon_infinity},
            },
            notes=[f"Skipped {count_of(self._blank_lines, 'empty line')}."] if self._blank_lines else [],
            warnings=warnings,
            params=params,
            batches=batches,
        )
