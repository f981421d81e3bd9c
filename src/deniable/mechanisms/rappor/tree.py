"""The `tree` hash mode: a value's bits spell it out, so that common values can be read from the counts.

A value becomes a message. Each cohort reports one byte of it, shifted by a hash of the bytes before. A
decoder that has guessed those bytes can undo the shift and read the next.
docs/reference/formats.md has the format.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, TypeVar

BITS = 256  # one for each byte
DEFAULT_MAX_BYTES = 24
# Both bound the time that a search takes.
MOST_MAX_BYTES = 128
MOST_COHORTS = 1024

CUT_MARK = b"\xff"  # in no UTF-8 text
CHECK_BYTES = 4  # zeros that end a message: their cohorts depend on all of it, and so confirm it
EXTRA_BYTES = 1 + len(CUT_MARK) + CHECK_BYTES  # the most that a message adds to the text, with its tag

_Word = TypeVar("_Word", int, Any)  # or an array of unsigned 32-bit integers


def absorb(state: _Word, word: Any) -> _Word:
    """The next 32-bit state. The mixing steps are those that end MurmurHash3."""
    x = ((state ^ word) + 0x9E3779B9) & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x85EBCA6B) & 0xFFFFFFFF
    x = ((x ^ (x >> 13)) * 0xC2B2AE35) & 0xFFFFFFFF
    mixed: _Word = x ^ (x >> 16)
    return mixed


def cut_text(data: bytes, max_bytes: int | None) -> bytes:
    """The body of a message: UTF-8 that fits, or as many whole characters as do and then the mark."""
    head = data[:max_bytes]
    return data if head == data else head.decode(errors="ignore").encode() + CUT_MARK


def build_message(body: bytes) -> bytes:
    """The tag comes first, so that values with a common beginning part at once."""
    tag = reduce(absorb, body, 0) >> 24
    return bytes([tag]) + body + bytes(CHECK_BYTES)


def choose_position(cohort: _Word, length: int, m: int) -> _Word:
    """Which byte of a message of that length the cohort reports."""
    return cohort * length // m


def compute_shift(state: _Word, cohort: Any) -> _Word:
    mixed: _Word = absorb(state, BITS + cohort)
    return mixed >> 24


def locate_bit(body: bytes, cohort: int, m: int) -> int:
    message = build_message(body)
    position = choose_position(cohort, len(message), m)
    state = reduce(absorb, message[:position], absorb(0, len(message)))
    return int(compute_shift(state, cohort) + message[position]) % BITS
