"""Exact coins by the million: AES-256 in counter mode, keyed afresh by the operating system on each call.

No key outlives its call, so there is no seed to set and nothing for a fork to copy.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from deniable.bulk.bits import Words
from deniable.mechanisms import coins

_CHUNK_WORDS = 2**16  # fits the processor's cache; with less, threads queue for the interpreter's lock
_DIGITS_A_PASS = 8  # after these, three words in four are decided
_ZEROS = memoryview(bytes(8 * _CHUNK_WORDS))


class _Keystream:
    """GCM encrypts in counter mode, and OpenSSL's GCM uses wider AES instructions than its CTR does."""

    def __init__(self) -> None:
        self._cipher = Cipher(algorithms.AES(coins.random_bytes(32)), modes.GCM(bytes(12))).encryptor()
        self._buffer = np.empty(_CHUNK_WORDS + 2, np.uint64)  # older versions want a spare block
        self._bytes = self._buffer.view(np.uint8).data

    def take(self, count: int) -> Words:
        return np.frombuffer(self._cipher.update(bytes(8 * count)), np.uint64)

    def lend(self, count: int) -> Words:
        """At most a chunk of words, which the next call overwrites."""
        self._cipher.update_into(_ZEROS[: 8 * count], self._bytes)
        return self._buffer[:count]


def uniform_below(bound: int, count: int) -> NDArray[np.unsignedinteger[Any]]:
    """`count` integers, each of 0 to `bound` − 1 equally likely. `bound` is at most 2⁶³."""
    stream, kind = _Keystream(), np.min_scalar_type(bound)

    def draw(size: int) -> NDArray[np.unsignedinteger[Any]]:
        numbers = stream.take(size * kind.itemsize // 8 + 1).view(kind)[:size]
        return np.asarray(numbers & ((1 << (bound - 1).bit_length()) - 1), kind)

    draws = draw(count)
    rejected = np.flatnonzero(draws >= bound)
    while rejected.size:
        draws[rejected] = draw(rejected.size)
        rejected = rejected[draws[rejected] >= bound]
    return draws


def choose(probabilities: Sequence[Fraction], count: int) -> NDArray[np.int64]:
    """`count` indices, each with exactly its probability. They must sum to 1."""
    denominator = math.lcm(*(probability.denominator for probability in probabilities))
    if denominator >= 2**63:
        return np.array([coins.choose(probabilities) for _ in range(count)], np.int64)
    ends = np.cumsum([int(probability * denominator) for probability in probabilities])
    return np.searchsorted(ends, uniform_below(denominator, count).astype(np.int64), side="right")


def permutation(count: int) -> NDArray[np.int64]:
    """Each order of 0 to `count` − 1 is equally likely."""
    stream = _Keystream()
    while True:
        keys = stream.take(count)
        order = np.argsort(keys)
        if np.diff(keys[order]).all():  # a tie would keep a trace of the old order
            return order


def randomize_words(truth: Words, if_zero: Fraction, if_one: Fraction) -> Words:
    """A fresh coin for each bit: 1 with probability exactly `if_one` where `truth` has a 1, else `if_zero`.

    Each bit takes the d-th binary digit of its probability 1 time in 2ᵈ, and over the digits that are 1 those
    shares sum to the probability. Words with a bit that has taken none of the first digits go on alone, so
    no probability is cut short.
    """
    stream, flat = _Keystream(), truth.ravel()
    digits, if_zero, if_one = _split_digits(if_zero, if_one)
    is_done = if_zero.denominator == if_one.denominator == 1  # every digit left is the same
    noisy, open_words, open_bits = np.empty_like(flat), [], []
    for start in range(0, flat.size, _CHUNK_WORDS):
        own, bits = flat[start : start + _CHUNK_WORDS], noisy[start : start + _CHUNK_WORDS]
        bits[:] = _spread(own, is_done and if_zero == 1, is_done and if_one == 1)
        undecided = _take_digits(bits, own, digits, stream, not is_done)
        if undecided is not None:
            places = np.flatnonzero(undecided != 0)
            open_words.append(start + places)
            open_bits.append(undecided[places])
    if open_words and (places := np.concatenate(open_words)).size:
        noisy[places] |= np.concatenate(open_bits) & randomize_words(flat[places], if_zero, if_one)
    return noisy.reshape(truth.shape)


@lru_cache(256)
def _split_digits(if_zero: Fraction, if_one: Fraction) -> tuple[list[tuple[bool, bool]], Fraction, Fraction]:
    """The first binary digits of both probabilities, and the probabilities that the other digits make."""
    digits: list[tuple[bool, bool]] = []
    while len(digits) < _DIGITS_A_PASS and not {if_zero, if_one} <= {0, 1}:
        digits.append((2 * if_zero >= 1, 2 * if_one >= 1))
        if_zero, if_one = 2 * if_zero - digits[-1][0], 2 * if_one - digits[-1][1]
    return digits, if_zero, if_one


def _take_digits(
    bits: Words, truth: Words, digits: Sequence[tuple[bool, bool]], stream: _Keystream, is_tracked: bool
) -> Words | None:
    """From the last digit up, each replaces a random half of `bits`. Returns the bits never replaced."""
    replaced, kept = (np.zeros_like(bits), ~np.zeros_like(bits)) if is_tracked else (None, None)
    for where_zero, where_one in reversed(digits):
        half = stream.lend(bits.size)
        if not where_zero and not where_one:
            bits &= half
            if kept is not None:
                kept &= half
            continue
        if replaced is not None:
            replaced |= half
        if where_zero and where_one:
            bits |= half
        else:
            half &= bits ^ _spread(truth, where_zero, where_one)
            bits ^= half
    return None if kept is None or replaced is None else kept & ~replaced


def _spread(truth: Words, where_zero: bool, where_one: bool) -> Words | np.uint64:
    if where_zero == where_one:
        return ~np.uint64(0) if where_one else np.uint64(0)
    return truth if where_one else ~truth
