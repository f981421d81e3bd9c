"""HMAC-SHA256 of many short messages. Setting up the library's own HMAC costs more than the hashing."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint8]

_BLOCK = 64


def _pad(keys: Rows, mask: int) -> Rows:
    return np.pad(keys, ((0, 0), (0, _BLOCK - keys.shape[1]))) ^ np.uint8(mask)


def _hash(messages: Iterable[bytes]) -> Rows:
    return np.frombuffer(b"".join([sha256(message).digest() for message in messages]), np.uint8).reshape(
        -1, 32
    )


def _hash_rows(*columns: Rows) -> Rows:
    rows = np.hstack(columns)
    return _hash(rows.view(f"V{rows.shape[1]}").ravel().tolist())


def sign_rows(keys: Rows, messages: Rows) -> Rows:
    """Each row of messages under its own row of keys, which are at most 64 bytes (RFC 2104)."""
    return _hash_rows(_pad(keys, 0x5C), _hash_rows(_pad(keys, 0x36), messages))


def sign_each(key: bytes, messages: Iterable[bytes]) -> Rows:
    """Messages of any length, under one key."""
    row = np.frombuffer(key, np.uint8)[None]
    start = _pad(row, 0x36).tobytes()
    inner = _hash(start + message for message in messages)
    return _hash_rows(np.broadcast_to(_pad(row, 0x5C), (len(inner), _BLOCK)), inner)
