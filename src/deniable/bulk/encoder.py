"""RAPPOR's three steps on packed bits, for many clients at once."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.bulk import coins as bulk_coins
from deniable.bulk.bits import NO_COHORT, ByteRows, Reports, Words, count_words
from deniable.bulk.permanent import derive_cohorts, derive_permanent_words
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params

_TABLE_WORDS = 2**23  # 64 MiB of Bloom filters, kept so that a value is hashed once a cohort

Integers = NDArray[np.integer[Any]]


class BulkEncoder:
    """Encodes rows that name their value by its place in `distinct`."""

    def __init__(self, params: Params, distinct: Sequence[object]) -> None:
        params.require_noise()
        self._params, self._distinct, self._locate = params, distinct, make_locator(params)
        pairs, words = len(distinct) * params.m, count_words(params.k)
        kept = pairs if pairs * words <= _TABLE_WORDS else 0
        self._blooms, self._hashed = np.zeros((kept, words), np.uint64), np.zeros(kept, bool)
        self._is_complete = False

    def encode_once(self, codes: Integers, cohorts: NDArray[np.int64] | None = None) -> Reports:
        """For clients who never report again. Their two noisy steps are then one coin a bit, at p* or q*."""
        params = self._params
        chosen = _prefer_given(cohorts, bulk_coins.uniform_below(params.m, len(codes)))
        return self._add_noise(chosen, self._find_blooms(codes, chosen), params.p_star, params.q_star)

    def encode(self, codes: Integers, secrets: ByteRows, cohorts: NDArray[np.int64] | None = None) -> Reports:
        """For clients with a secret each. The cohort and permanent bits are those of `Encoder`."""
        params = self._params
        if cohorts is None or NO_COHORT in cohorts:
            cohorts = _prefer_given(cohorts, derive_cohorts(secrets, params.fingerprint, params.m)).astype(
                np.int64
            )
        blooms = self._find_blooms(codes, cohorts)
        permanent = derive_permanent_words(secrets, params.fingerprint, blooms, params.k, params.f)
        return self._add_noise(cohorts.astype(np.uint16), permanent, params.p, params.q)

    def _add_noise(
        self, cohorts: NDArray[np.uint16], bits: Words, if_zero: Fraction, if_one: Fraction
    ) -> Reports:
        words, k = bulk_coins.randomize_words(bits, if_zero, if_one), self._params.k
        if k % 64:
            words[:, -1] &= np.uint64((1 << k % 64) - 1)
        return Reports(cohorts, words, k)

    def _find_blooms(self, codes: Integers, cohorts: Integers) -> Words:
        # A negative code counts from the end, in the table as in `distinct`.
        pairs = codes.astype(np.int64) * self._params.m + cohorts
        if not len(self._hashed):
            new, places = np.unique(pairs, return_inverse=True)
            return self._hash(new)[places]
        if len(pairs) >= len(self._hashed) and not self._is_complete:
            new, self._is_complete = np.flatnonzero(~self._hashed), True
            self._blooms[new] = self._hash(new)
        if not self._is_complete and (new := np.unique(pairs[~self._hashed.take(pairs)])).size:
            self._blooms[new], self._hashed[new] = self._hash(new), True
        return self._blooms.take(pairs, axis=0)

    def _hash(self, pairs: Integers) -> Words:
        codes, cohorts = np.divmod(pairs, self._params.m)
        located = list(map(self._locate, [self._distinct[code] for code in codes.tolist()], cohorts.tolist()))
        rows = np.repeat(np.arange(len(located)), [len(bits) for bits in located])
        bits = np.array([bit for bits in located for bit in bits], np.uint64)
        blooms = np.zeros((len(located), count_words(self._params.k)), np.uint64)
        np.bitwise_or.at(blooms, (rows, bits // 64), np.uint64(1) << bits % 64)
        return blooms


def _prefer_given(given: NDArray[np.int64] | None, drawn: Integers) -> NDArray[np.uint16]:
    return (drawn if given is None else np.where(given == NO_COHORT, drawn, given)).astype(np.uint16)
