"""RAPPOR reports as packed bits, and the kernel that counts them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
ByteRows = NDArray[np.uint8]
NO_COHORT = -1  # in a row of values that gives none

_CHUNK_WORDS = 2**17  # 1 MiB of reports keeps the work in the processor's cache
_LARGEST_GROUP = 128  # its sums fit a byte


def count_words(k: int) -> int:
    return (k + 63) // 64


@dataclass(frozen=True, eq=False)
class Reports:
    """Bit i of a report is bit i mod 64 of its word i // 64. Bits past k are zero."""

    cohorts: NDArray[np.uint16]
    words: Words  # a row a report
    k: int

    def __len__(self) -> int:
        return len(self.cohorts)

    def __getitem__(self, rows: slice) -> "Reports":
        return Reports(self.cohorts[rows], self.words[rows], self.k)

    def unpack(self) -> NDArray[np.uint8]:
        """Zeros and ones, a row a report, bit 0 first."""
        return unpack_words(self.words, self.k)

    def to_bytes(self) -> NDArray[np.uint8]:
        """A row of ⌈k/8⌉ bytes a report, the lowest first."""
        return np.ascontiguousarray(self.words).view(np.uint8)[:, : (self.k + 7) // 8]

    def to_characters(self) -> NDArray[np.uint8]:
        """A row of ASCII `0` and `1` a report, bit k − 1 first."""
        highest_first = self.words[:, ::-1].astype(">u8", order="C").view(np.uint8)
        return np.unpackbits(highest_first, axis=1)[:, -self.k :] + np.uint8(ord("0"))


def join_reports(batches: Iterable[Reports], k: int) -> Reports:
    parts = [Reports(np.empty(0, np.uint16), np.empty((0, count_words(k)), np.uint64), k), *batches]
    return Reports(np.concatenate([x.cohorts for x in parts]), np.concatenate([x.words for x in parts]), k)


def unpack_words(words: Words, k: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, count=k, bitorder="little")


def pack_characters(characters: NDArray[np.uint8]) -> Words:
    """The inverse of `Reports.to_characters`."""
    count, k = characters.shape
    ones = np.zeros((count, 64 * count_words(k)), bool)
    np.equal(characters, ord("1"), out=ones[:, -k:])
    return np.packbits(ones).view(">u8").reshape(count, count_words(k))[:, ::-1].astype(np.uint64)


def pack_bytes(rows: NDArray[np.uint8]) -> Words:
    """The inverse of `Reports.to_bytes`."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)


def add_reports(table: NDArray[np.int64], reports: Reports) -> None:
    """Add reports to a table of counts: a row a cohort, its reports and then bit 0, bit 1, …"""
    step = max(_CHUNK_WORDS // reports.words.shape[1], 4 * len(table))
    for start in range(0, len(reports), step):
        _add_chunk(table, reports[start : start + step])


def _add_chunk(table: NDArray[np.int64], reports: Reports) -> None:
    """Sort the reports into equal groups of one cohort each, and add up all the groups side by side."""
    sizes = np.bincount(reports.cohorts, minlength=len(table))
    present = np.flatnonzero(sizes)
    group = min(_LARGEST_GROUP, 1 << (len(reports) // (4 * len(present))).bit_length())
    groups = -(-sizes[present] // group)

    # Rows past the last report fill each cohort's last group, and all of them read the one row of zeros.
    fillers = np.repeat(present, groups * group - sizes[present])
    keys = np.concatenate(
        [reports.cohorts, fillers], dtype=np.min_scalar_type(len(table) - 1), casting="unsafe"
    )
    order = np.argsort(keys, kind="stable").reshape(-1, group).T
    rows = np.concatenate([reports.words, np.zeros_like(reports.words[:1])])
    digits = _sum_in_binary(rows.take(order, axis=0, mode="clip"))

    sums = unpack_words(digits.pop(), reports.k)
    for digit in reversed(digits):
        sums += sums
        sums += unpack_words(digit, reports.k)
    table[:, 0] += sizes
    table[present, 1:] += np.add.reduceat(sums, np.cumsum(groups) - groups, dtype=np.uint32)


def _sum_in_binary(stack: Words) -> list[Words]:
    """Each bit's sum down the first axis, whose length is a power of two, as binary digits, lowest first.

    Each round adds the second half to the first in place, with an adder that works on 64 bits at once.
    """
    digits = [stack]
    while half := len(digits[0]) // 2:
        lowest, spare = digits[0][:half], digits[0][half:]
        carry = lowest & spare
        lowest ^= spare
        for digit in digits[1:]:
            own, other = digit[:half], digit[half:]
            np.bitwise_and(own, other, out=spare)
            own ^= other
            np.bitwise_and(own, carry, out=other)
            own ^= carry
            np.bitwise_or(spare, other, out=carry)
        digits = [*(digit[:half] for digit in digits), carry]
    return [digit[0] for digit in digits]
