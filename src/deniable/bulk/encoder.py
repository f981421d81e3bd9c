"""RAPPOR's three steps on packed bits, for many clients at once."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.bulk import coins as bulk_coins
from deniable.bulk.bits import NO_COHORT, ByteRows, Reports, Words, count_words
from deniable.bulk.permanent import derive_cohorts, derive_permanent_words, make_signers
from deniable.bulk.threads import run_on_threads
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params

_TABLE_WORDS = 2**23  # 64 MiB of Bloom filters, kept so that a value is hashed once a cohort
_TABLE_CHARACTERS = 2**26
_SIGNERS = 2**9  # so many stay in the processor's cache

Integers = NDArray[np.integer[Any]]


class BulkEncoder:
    """Encodes rows that name their value by its place in the list last given to `use_values`."""

    def __init__(self, params: Params) -> None:
        params.require_noise()
        self._params, self._locate = params, make_locator(params)
        self._capacity = _TABLE_WORDS // (params.m * count_words(params.k))
        self._forget()

    def _forget(self) -> None:
        self._places: dict[str | None, int] = {}
        self._characters = 0
        self._blooms = np.zeros((self._capacity * self._params.m, count_words(self._params.k)), np.uint64)
        self._hashed = np.zeros(len(self._blooms), bool)

    def use_values(self, values: Sequence[str | None], rows: int) -> None:
        """Take the values of that many rows. Their Bloom filters are kept while there is room."""
        new = [value for value in values if value not in self._places]
        self._characters += sum(map(len, filter(None, new)))
        if len(self._places) + len(new) > self._capacity or self._characters > _TABLE_CHARACTERS:
            self._forget()
        places = np.array([self._places.setdefault(value, len(self._places)) for value in values], np.intp)
        self._values, self._starts = list(self._places), places * self._params.m
        # With more rows than pairs of value and cohort, hashing every pair is quicker than checking each row.
        self._is_complete = len(self._places) <= self._capacity and rows >= len(values) * self._params.m
        if self._is_complete:
            self._fill(np.add.outer(self._starts, np.arange(self._params.m)).ravel())

    def encode_once(self, parts: Iterable[tuple[Integers, NDArray[np.int64] | None]]) -> Iterator[Reports]:
        """For clients who never report again. Their two noisy steps are then one coin a bit, at p* or q*.

        Each part has codes and any given cohorts. Only the noise is on other threads, which share nothing.
        """
        params = self._params

        def look_up(codes: Integers, cohorts: NDArray[np.int64] | None) -> tuple[NDArray[np.uint16], Words]:
            chosen = _prefer_given(cohorts, bulk_coins.uniform_below(params.m, len(codes)))
            return chosen, self._find_blooms(codes, chosen)

        return run_on_threads(
            lambda part: self._add_noise(*part, params.p_star, params.q_star), starmap(look_up, parts)
        )

    def encode(self, codes: Integers, secrets: ByteRows, cohorts: NDArray[np.int64] | None = None) -> Reports:
        """For clients with a secret each. The cohort and permanent bits are those of `Encoder`."""
        params = self._params
        chosen = np.full(len(codes), NO_COHORT) if cohorts is None else cohorts.copy()
        permanent = np.empty((len(codes), count_words(params.k)), np.uint64)
        for start in range(0, len(codes), _SIGNERS):
            rows = slice(start, start + _SIGNERS)
            signers = make_signers(secrets[rows])
            if NO_COHORT in chosen[rows]:
                chosen[rows] = _prefer_given(chosen[rows], derive_cohorts(params, signers))
            blooms = self._find_blooms(codes[rows], chosen[rows])
            permanent[rows] = derive_permanent_words(params, signers, blooms)
        return self._add_noise(chosen.astype(np.uint16), permanent, params.p, params.q)

    def _add_noise(
        self, cohorts: NDArray[np.uint16], bits: Words, if_zero: Fraction, if_one: Fraction
    ) -> Reports:
        words, k = bulk_coins.randomize_words(bits, if_zero, if_one), self._params.k
        if k % 64:
            words[:, -1] &= np.uint64((1 << k % 64) - 1)
        return Reports(cohorts, words, k)

    def _find_blooms(self, codes: Integers, cohorts: Integers) -> Words:
        pairs = self._starts.take(codes, mode="wrap")  # so that −1 is the last value
        pairs += cohorts
        if len(self._places) > self._capacity:
            new, places = np.unique(pairs, return_inverse=True)
            return self._hash(new)[places]
        if not self._is_complete:
            self._fill(pairs)
        return self._blooms.take(pairs, axis=0, mode="clip")

    def _fill(self, pairs: Integers) -> None:
        new = np.unique(pairs[~self._hashed.take(pairs)])
        self._blooms[new], self._hashed[new] = self._hash(new), True

    def _hash(self, pairs: Integers) -> Words:
        codes, cohorts = np.divmod(pairs, self._params.m)
        located = list(map(self._locate, [self._values[code] for code in codes.tolist()], cohorts.tolist()))
        rows = np.repeat(np.arange(len(located)), [len(bits) for bits in located])
        bits = np.array([bit for bits in located for bit in bits], np.uint64)
        blooms = np.zeros((len(located), count_words(self._params.k)), np.uint64)
        np.bitwise_or.at(blooms, (rows, bits // 64), np.uint64(1) << bits % 64)
        return blooms


def _prefer_given(given: NDArray[np.int64] | None, drawn: Integers) -> NDArray[np.uint16]:
    return (drawn if given is None else np.where(given == NO_COHORT, drawn, given)).astype(np.uint16)
