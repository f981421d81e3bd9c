"""The permanent step for many clients at once. It gives the same bits as `mechanisms.permanent`."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from deniable.mechanisms import permanent
from deniable.stats.bits import Words, pack_bytes


def derive_cohorts(secrets: Sequence[bytes], fingerprint: str, m: int) -> NDArray[np.uint16]:
    message = permanent.build_message(permanent.COHORT, fingerprint, "")
    blocks = b"".join([permanent.derive_block(secret, message, 0) for secret in secrets])
    return np.asarray(np.frombuffer(blocks, "<u8")[:: permanent.BLOCK_BITS // 64] % np.uint64(m), np.uint16)


def derive_permanent_words(
    secrets: Sequence[bytes], fingerprint: str, blooms: Words, k: int, f: Fraction
) -> Words:
    """Each row of `blooms`, with each bit flipped with chance exactly f/2 by that row's secret."""
    streams = _Streams(secrets, fingerprint, blooms, k)
    flips, rows = np.zeros_like(blooms), np.arange(len(blooms))
    undecided = np.tile(_pack(np.ones((1, k), np.uint8)), (len(blooms), 1))
    remainder, denominator = (f / 2).as_integer_ratio()
    while rows.size and remainder:
        digit, remainder = divmod(2 * remainder, denominator)
        plane = _pack(streams.take(k))
        if digit:
            flips[rows] |= undecided & ~plane
        undecided &= plane if digit else ~plane
        going = np.asarray(undecided.any(axis=1))
        if not going.all():
            rows, undecided = rows[going], undecided[going]
            streams.keep(going)
    return blooms ^ flips


def _pack(bits: NDArray[np.uint8]) -> Words:
    return pack_bytes(np.packbits(bits, axis=1, bitorder="little"))


class _Streams:
    """Each client's stream of bits, read in step."""

    def __init__(self, secrets: Sequence[bytes], fingerprint: str, blooms: Words, k: int) -> None:
        width, data = (k + 7) // 8, blooms.tobytes()
        start = permanent.build_message(permanent.PERMANENT, fingerprint, "", bytes(width))[:-width]
        messages = [start + data[at : at + width] for at in range(0, len(data), 8 * blooms.shape[1])]
        self._keys = list(zip(secrets, messages, strict=True))
        self._unread, self._blocks = np.empty((len(blooms), 0), np.uint8), 0

    def take(self, width: int) -> NDArray[np.uint8]:
        parts = [self._unread]
        while sum(part.shape[1] for part in parts) < width:
            blocks = [permanent.derive_block(secret, message, self._blocks) for secret, message in self._keys]
            bits = np.unpackbits(np.frombuffer(b"".join(blocks), np.uint8), bitorder="little")
            parts.append(bits.reshape(-1, permanent.BLOCK_BITS))
            self._blocks += 1
        unread = np.concatenate(parts, axis=1)
        self._unread = unread[:, width:]
        return unread[:, :width]

    def keep(self, going: NDArray[np.bool_]) -> None:
        self._keys = [self._keys[row] for row in np.flatnonzero(going).tolist()]
        self._unread = self._unread[going]
