"""RAPPOR's sufficient statistic: for each cohort, its reports and how many had each bit set."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params

MAX_REPORTS = 10**13  # in a cohort; every total then fits 64 bits


@dataclass(frozen=True, eq=False, init=False)
class Counts:
    """The reports of each cohort, and how many had each bit set.

    Counts of different clients add with `+`. Periods of the same clients share their permanent noise: give
    `decode` a list of those, with `same_clients`.

    Attributes:
        table: As in a counts file, a row for each cohort: its reports, and then bit 0, bit 1 and so on.
    """

    table: NDArray[np.int64]

    def __init__(self, table: ArrayLike) -> None:
        given = np.asarray(table)
        if given.ndim != 2 or given.shape[1] < 2 or given.dtype.kind not in "iuf":
            raise InputError(
                "counts must be a table of numbers: a row a cohort, its reports and then each bit"
            )
        is_in_range = given.min(initial=0) >= 0 and given.max(initial=0) <= MAX_REPORTS
        if not is_in_range or (given.dtype.kind == "f" and (given % 1).any()):
            raise InputError(f"counts must be whole numbers from 0 to {MAX_REPORTS:,}")
        if (excess := given[:, 1:] > given[:, :1]).any():
            cohort, bit = np.argwhere(excess)[0]
            raise InputError(
                f"cohort {cohort} has {given[cohort, 0]:,} reports, but bit {bit} is counted "
                f"{given[cohort, bit + 1]:,} times. A row starts with the cohort's number of reports."
            )
        frozen = given.astype(np.int64)
        frozen.flags.writeable = False
        object.__setattr__(self, "table", frozen)

    @property
    def reports(self) -> NDArray[np.int64]:
        return self.table[:, 0]

    @property
    def ones(self) -> NDArray[np.int64]:
        return self.table[:, 1:]

    @property
    def total(self) -> int:
        return int(self.reports.sum())

    def __add__(self, other: "Counts") -> "Counts":
        if self.table.shape != other.table.shape:
            raise InputError("counts with different k or m cannot be added")
        return Counts(self.table + other.table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and np.array_equal(self.table, other.table)

    def require_fit(self, params: Params) -> None:
        m, k = self.ones.shape
        if (m, k) != (params.m, params.k):
            raise InputError(
                f"the counts have {m:,} cohorts of {k:,} bits, but the parameters say "
                f"m = {params.m} and k = {params.k}"
            )
