"""RAPPOR reports as packed bits."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
ByteRows = NDArray[np.uint8]
NO_COHORT = -1  # in a row of values that gives none

_CHUNK_BYTES = 2**19  # stays in the processor's cache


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
    step = max(_CHUNK_BYTES // k, 1)
    words = np.empty((count, count_words(k)), np.uint64)
    ones = np.zeros((min(step, count), 64 * count_words(k)), bool)
    for start in range(0, count, step):
        rows = characters[start : start + step]
        np.equal(rows, ord("1"), out=ones[: len(rows), -k:])
        words[start : start + step, ::-1] = np.packbits(ones[: len(rows)]).view(">u8").reshape(len(rows), -1)
    return words


def pack_bytes(rows: NDArray[np.uint8]) -> Words:
    """The inverse of `Reports.to_bytes`."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
