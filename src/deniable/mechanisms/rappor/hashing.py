"""Which bits a value sets."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..arguments import argument
from ..errors import InputError
from ..yes_no import read_yes_no
from . import tree
from .params import Params

# A longer value counts as "no value".
MAX_VALUE_BYTES = 65_536

Locator = Callable[[object, int], Sequence[int]]


class DigestRule(NamedTuple):
    """Bit i is word i of the digest of (cohort as 4 big-endian bytes + value), mod k."""

    digest: Callable[[bytes], Any]
    word: str  # a `struct` code
    order: str = ">"  # of a word's bytes


_md5 = partial(hashlib.md5, usedforsecurity=False)
DIGEST_RULES = {
    "md5": DigestRule(_md5, "B"),
    "md5-java": DigestRule(_md5, "H"),
    "md5-cpp": DigestRule(_md5, "H", "<"),
    "sha256": DigestRule(hashlib.sha256, "I"),
}


def make_locator(params: Params) -> Locator:
    """A function from (value, cohort) to bit positions, in hash order and with repeats.

    It never raises, whatever the value. One outside the domain sets no bits, and so becomes an ordinary
    "no value" report: an error or a missing report would say something about it.
    """
    if params.is_yes_no:
        return _locate_yes
    if params.is_basic:
        return _make_index_locator(params)
    if params.hash == "tree":
        return partial(_locate_in_tree, params)
    if params.hash == "md5" and params.k > 256:
        raise InputError(
            f"hash md5 reaches only 256 bits, but k is {params.k}. Name another in the params file's "
            "hash column: sha256, or md5-java or md5-cpp for google/rappor's Java or C++ client."
        )
    if params.hash == "md5-cpp" and params.k <= 256:
        raise InputError("up to k = 256, google/rappor's C++ client uses hash md5, not md5-cpp")
    rule = DIGEST_RULES[params.hash]
    k = params.k
    read_words = struct.Struct(f"{rule.order}{params.h}{rule.word}").unpack_from

    def locate(value: object, cohort: int) -> Sequence[int]:
        data = encode_value(value)
        if data is None:
            return ()
        return [word % k for word in read_words(rule.digest(cohort.to_bytes(4, "big") + data).digest())]

    return locate


def encode_value(value: object) -> bytes | None:
    """The bytes that are hashed: a string's UTF-8, exactly as given. None means "no value"."""
    if not isinstance(value, str) or len(value) > MAX_VALUE_BYTES:
        return None
    try:
        data = value.encode()
    except UnicodeEncodeError:
        return None
    return data if len(data) <= MAX_VALUE_BYTES else None


def _locate_yes(value: object, _cohort: int) -> Sequence[int]:
    return (0,) if read_yes_no(value) else ()


def _locate_in_tree(params: Params, value: object, cohort: int) -> Sequence[int]:
    data = encode_value(value)
    return () if data is None else (tree.locate_bit(tree.cut_text(data, params.max_bytes), cohort, params.m),)


def _make_index_locator(params: Params) -> Locator:
    if params.values is None:
        raise InputError(
            f"hash index (Basic RAPPOR) needs the list of values, one a bit ({argument('candidates')})"
        )
    positions = _index_values(params.values)
    return lambda value, _cohort: positions.get(value, ()) if isinstance(value, str) else ()


@lru_cache(64)
def _index_values(values: tuple[str, ...]) -> dict[str, Sequence[int]]:
    return {value: (bit,) for bit, value in enumerate(values)}
