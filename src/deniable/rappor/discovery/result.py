"""The values that discovery found."""

from collections.abc import Sequence
from dataclasses import dataclass

from deniable.rappor.decoding.result import Decoded, ValueShare
from deniable.report.formats import count_of, percent


@dataclass(frozen=True)
class FoundShare(ValueShare):
    """The share of a value that was found with no list.

    Attributes:
        cut: Whether the value was longer than `max_bytes`. It then stands for all values that begin so.
    """

    cut: bool


@dataclass(frozen=True, kw_only=True)
class Discovered(Decoded):
    """The common values, from `discover`. The other fields are those of `Decoded`.

    Attributes:
        estimates: A row for each value that was found, the largest share first.
    """

    estimates: tuple[FoundShare, ...]

    def _state_finding(self, rows: Sequence[ValueShare]) -> str:
        if not rows:
            return "Found no value."
        return (
            f"Found {count_of(len(rows), 'value')}, held by {percent(1 - self.unlisted_share)} of clients. "
            f"The most common is {rows[0].label}, with {percent(rows[0].share)}."
        )
