"""The permanent step for many clients at once. It gives the same bits as `mechanisms.permanent`."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from numpy.typing import NDArray

from deniable.bulk.bits import ByteRows, Words, pack_bytes
from deniable.mechanisms.rappor import permanent
from deniable.mechanisms.rappor.params import Params


def make_signers(secrets: ByteRows) -> list[HMAC]:
    """An HMAC keyed by each secret. Copying one of this library's is far quicker than keying another."""
    algorithm = SHA256()
    return [HMAC(secret, algorithm) for secret in _list_rows(secrets)]


def derive_cohorts(params: Params, signers: Sequence[HMAC]) -> NDArray[np.uint16]:
    message = permanent.build_message(permanent.COHORT, params.fingerprint, "")
    blocks = _derive_blocks(signers, _repeat(message, len(signers)), 0)
    return np.asarray(blocks.view("<u8")[:, 0] % np.uint64(params.m), np.uint16)


def derive_permanent_words(params: Params, signers: Sequence[HMAC], blooms: Words) -> Words:
    """Each row of `blooms`, with each bit flipped with probability exactly f/2 by that row's secret."""
    k = params.k
    streams = _Streams(signers, params.fingerprint, blooms, k)
    flips, rows = np.zeros_like(blooms), np.arange(len(blooms))
    undecided = np.tile(_pack(np.ones((1, k), np.uint8)), (len(blooms), 1))
    remainder, denominator = (params.f / 2).as_integer_ratio()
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


def _repeat(data: bytes, rows: int) -> ByteRows:
    return np.broadcast_to(np.frombuffer(data, np.uint8), (rows, len(data)))


def _derive_blocks(signers: Sequence[HMAC], messages: ByteRows, counter: int) -> ByteRows:
    """`permanent.derive_block` for each row."""
    messages = np.hstack([messages, _repeat(counter.to_bytes(4, "big"), len(signers))])
    blocks = []
    for signer, message in zip(map(HMAC.copy, signers), _list_rows(messages), strict=True):
        signer.update(message)
        blocks.append(signer.finalize())
    return np.frombuffer(b"".join(blocks), np.uint8).reshape(-1, SHA256.digest_size)


def _list_rows(rows: ByteRows) -> list[bytes]:
    listed: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()
    return listed


class _Streams:
    """Each client's stream of bits, read in step."""

    def __init__(self, signers: Sequence[HMAC], fingerprint: str, blooms: Words, k: int) -> None:
        width = (k + 7) // 8
        start = permanent.build_message(permanent.PERMANENT, fingerprint, "", bytes(width))[:-width]
        self._signers = signers
        self._messages = np.hstack([_repeat(start, len(blooms)), blooms.view(np.uint8)[:, :width]])
        self._unread, self._blocks = np.empty((len(blooms), 0), np.uint8), 0

    def take(self, width: int) -> NDArray[np.uint8]:
        parts = [self._unread]
        while sum(part.shape[1] for part in parts) < width:
            blocks = _derive_blocks(self._signers, self._messages, self._blocks)
            parts.append(np.unpackbits(blocks, axis=1, bitorder="little"))
            self._blocks += 1
        unread = np.concatenate(parts, axis=1)
        self._unread = unread[:, width:]
        return unread[:, :width]

    def keep(self, going: NDArray[np.bool_]) -> None:
        self._signers = list(compress(self._signers, going.tolist()))
        self._messages, self._unread = self._messages[going], self._unread[going]
