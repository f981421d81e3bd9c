"""The kernel that counts the bits of RAPPOR reports by cohort."""

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.bits import Reports, Words, count_words

_CHUNK_WORDS = 2**18
_LARGEST_GROUP = 127  # its sums must fit a byte


class Summer:
    """Keeps its working arrays between chunks, since fresh memory costs more than the sums. One a thread."""

    def __init__(self, m: int, k: int) -> None:
        self._step = max(_CHUNK_WORDS // count_words(k), 4 * m)
        self._shift = (self._step - 1).bit_length()
        kind = np.promote_types(np.min_scalar_type((m << self._shift) - 1), np.uint32)
        self._places = np.arange(self._step, dtype=kind)
        self._last_keys = np.arange(m, dtype=kind) << self._shift | (1 << self._shift) - 1
        room = 2 * self._step + _LARGEST_GROUP
        self._keys = np.zeros(room, kind)
        self._order = np.empty(room, np.intp)
        self._rows, self._stack = np.empty((2, room, count_words(k)), np.uint64)

    def add(self, table: NDArray[np.int64], reports: Reports) -> None:
        """Add reports to a table of counts: a row a cohort, its reports and then bit 0, bit 1, …"""
        for start in range(0, len(reports), self._step):
            self._add_chunk(table, reports[start : start + self._step])

    def _add_chunk(self, table: NDArray[np.int64], reports: Reports) -> None:
        """Sort the reports by cohort, cut them into equal groups, and add up all the groups side by side.

        The sum up to a cohort's end is that of the whole groups before it, and of one more that is cut short.
        """
        ends = self._sort(reports.cohorts)
        sizes = np.diff(ends, prepend=0)
        present = np.flatnonzero(sizes)
        group = min(_LARGEST_GROUP, (1 << max(len(reports) // (4 * len(present)), 1).bit_length()) - 1)
        before, rest = np.divmod(ends[present], group)
        whole = int(before[-1])

        stack = self._gather(reports.words, group, before)
        stack[:, whole:][np.arange(group)[:, None] >= rest] = 0
        sums = _sum_bits(stack)[:, : reports.k]

        edges = np.append(0, before)
        counts = np.add.reduceat(sums[: whole + 1], edges, dtype=np.int32)[:-1]
        counts[edges[:-1] == before] = 0  # `reduceat` gives no empty sums
        counts += sums[whole:]
        counts[1:] -= sums[whole:-1]
        table[:, 0] += sizes
        table[present, 1:] += counts

    def _sort(self, cohorts: NDArray[np.uint16]) -> NDArray[np.intp]:
        """Sort keys that hold a report's cohort and then its place. Returns where each cohort ends."""
        keys = self._keys[: len(cohorts)]
        np.left_shift(cohorts, self._shift, out=keys, dtype=keys.dtype)
        keys |= self._places[: len(keys)]
        keys.sort()
        return np.asarray(keys.searchsorted(self._last_keys, "right"))

    def _gather(self, words: Words, group: int, cut: NDArray[np.intp]) -> Words:
        """The sorted reports with a column for each whole group, and then for each of the groups in `cut`."""
        grouped = self._keys[: (cut[-1] + 1) * group].reshape(-1, group)
        order = self._order[: (cut[-1] + len(cut)) * group].reshape(group, -1)
        order[:, : cut[-1]] = grouped[:-1].T
        order[:, cut[-1] :] = grouped[cut].T
        order &= (1 << self._shift) - 1
        rows = self._rows[: len(words)]
        rows[:] = words  # they reach the cache far sooner in order than at random
        return rows.take(order, axis=0, out=self._stack[: order.size].reshape(*order.shape, -1), mode="clip")


def _sum_bits(stack: Words) -> NDArray[np.uint8]:
    """Each bit's sum down the first axis, whose length is one less than a power of two.

    The partial sums are kept as binary digits, 64 side by side. Each round adds half of them to the other
    half in place, with unused rows as the first carry.
    """
    digits, unused = [stack[: len(stack) // 2 + 1]], stack[len(stack) // 2 + 1 :]
    while half := len(digits[0]) // 2:
        carry, unused = unused[:half], unused[half:]
        for digit in digits:
            own, other = digit[:half], digit[half:]
            other ^= carry
            carry ^= own
            own ^= other  # the lower digit of the three bits' sum
            carry |= other  # whether they differ, and so whether the upper digit is the other way
            carry ^= own
        digits = [*(digit[:half] for digit in digits), carry]
    bits = np.unpackbits(np.concatenate(digits).view(np.uint8), bitorder="little")
    spread = bits.view(np.uint64).reshape(len(digits), stack.shape[1], -1)
    spread <<= np.arange(len(digits), dtype=np.uint64)[:, None, None]
    sums: Words = np.bitwise_or.reduce(spread)
    return sums.view(np.uint8)
