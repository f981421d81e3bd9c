"""Exact coins by the million: AES-CTR, keyed afresh by the operating system on each call.

No key outlives its call, so there is no seed to set and nothing for a fork to copy.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from deniable.mechanisms import coins

Words = NDArray[np.uint64]

_CHUNK_WORDS = 2**14  # 128 KiB an array keeps the work in the processor's cache
_DENSE_DIGITS = 9  # after these, seven words in eight are decided


class _Keystream:
    def __init__(self) -> None:
        self._cipher = Cipher(algorithms.AES(coins.random_bytes(32)), modes.CTR(bytes(16))).encryptor()

    def take(self, count: int) -> Words:
        return np.frombuffer(self._cipher.update(bytes(8 * count)), np.uint64)


def uniform_below(bound: int, count: int) -> NDArray[np.int64]:
    """`count` integers, each of 0 to `bound` − 1 with the same chance. `bound` is at most 2⁶³."""
    stream, mask = _Keystream(), np.uint64((1 << (bound - 1).bit_length()) - 1)
    draws = stream.take(count) & mask
    rejected = np.flatnonzero(draws >= bound)
    while rejected.size:
        draws[rejected] = stream.take(rejected.size) & mask
        rejected = rejected[draws[rejected] >= bound]
    return draws.astype(np.int64)


def choose(probabilities: Sequence[Fraction], count: int) -> NDArray[np.int64]:
    """`count` indices, each with exactly its probability. They must sum to 1."""
    denominator = math.lcm(*(probability.denominator for probability in probabilities))
    if denominator >= 2**63:
        return np.array([coins.choose(probabilities) for _ in range(count)], np.int64)
    ends = np.cumsum([int(probability * denominator) for probability in probabilities])
    return np.searchsorted(ends, uniform_below(denominator, count), side="right")


def permutation(count: int) -> NDArray[np.int64]:
    """Each order of 0 to `count` − 1 with the same chance."""
    stream = _Keystream()
    while True:
        keys = stream.take(count)
        order = np.argsort(keys)
        if np.diff(keys[order]).all():  # a tie would keep a trace of the old order
            return order


def randomize_words(truth: Words, if_zero: Fraction, if_one: Fraction) -> Words:
    """A fresh coin for each bit: 1 with chance exactly `if_one` where `truth` has a 1, else `if_zero`."""
    stream, flat = _Keystream(), truth.ravel()
    noisy = np.empty_like(flat)
    for start in range(0, flat.size, _CHUNK_WORDS):
        chunk = slice(start, start + _CHUNK_WORDS)
        noisy[chunk] = _compare_digits(flat[chunk], ~np.zeros_like(flat[chunk]), if_zero, if_one, stream)
    return noisy.reshape(truth.shape)


def _compare_digits(
    truth: Words, undecided: Words, if_zero: Fraction, if_one: Fraction, stream: _Keystream
) -> Words:
    """Give each undecided bit the d-th binary digit of its probability, with chance 2⁻ᵈ.

    The chances of the digits that are 1 sum to the probability. Words that are still undecided after some
    digits go on alone, so no probability is cut short.
    """
    ones = np.zeros_like(truth)
    for _ in range(_DENSE_DIGITS):
        if {if_zero, if_one} <= {0, 1}:  # every digit left is the same
            return ones | _select(undecided, truth, if_zero == 1, if_one == 1)
        zero_digit, one_digit = 2 * if_zero >= 1, 2 * if_one >= 1
        if_zero, if_one = 2 * if_zero - zero_digit, 2 * if_one - one_digit
        decided = undecided & stream.take(truth.size)
        undecided ^= decided
        ones |= _select(decided, truth, zero_digit, one_digit)
    left = np.flatnonzero(undecided)
    if left.size:
        ones[left] |= _compare_digits(truth[left], undecided[left], if_zero, if_one, stream)
    return ones


def _select(bits: Words, truth: Words, where_zero: bool, where_one: bool) -> Words | np.uint64:
    if where_zero == where_one:
        return bits if where_one else np.uint64(0)
    return bits & (truth if where_one else ~truth)
