"""The `tree` hash mode for many values at once."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deniable.mechanisms.rappor import tree


def locate_bodies(bodies: Sequence[bytes], m: int) -> NDArray[np.uint8]:
    """The bit that each body (see `tree.cut_text`) sets in each cohort: a row a body."""
    by_size = defaultdict(list)
    for row, body in enumerate(bodies):
        by_size[len(body)].append(row)
    bits = np.empty((len(bodies), m), np.uint8)
    for size, rows in by_size.items():
        text = np.frombuffer(b"".join([bodies[row] for row in rows]), np.uint8).reshape(len(rows), size)
        bits[rows] = _locate_equal_sizes(text, m)
    return bits


def split_cohorts(length: int, m: int) -> list[NDArray[np.uint32]]:
    """The cohorts that report each byte of a message of that length."""
    cohorts = np.arange(m, dtype=np.uint32)
    return np.split(cohorts, np.searchsorted(tree.choose_position(cohorts, length, m), range(1, length)))


def _locate_equal_sizes(text: NDArray[np.uint8], m: int) -> NDArray[np.uint8]:
    zeros = digest = np.zeros(len(text), np.uint32)
    for byte in text.T:
        digest = tree.absorb(digest, byte)
    message = [digest >> 24, *text.T, *[zeros] * tree.CHECK_BYTES]
    state = tree.absorb(zeros, len(message))
    bits = np.empty((len(text), m), np.uint8)
    for byte, cohorts in zip(message, split_cohorts(len(message), m), strict=True):
        bits[:, cohorts] = (tree.compute_shift(state[:, None], cohorts) + byte[:, None]) % tree.BITS
        state = tree.absorb(state, byte)
    return bits
