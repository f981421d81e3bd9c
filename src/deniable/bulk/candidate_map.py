"""Candidates and the bits that each sets in each cohort."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.tree import locate_bodies
from deniable.mechanisms.buckets import BucketParams
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.hashing import DIGEST_RULES, MAX_VALUE_BYTES, encode_value, make_locator
from deniable.mechanisms.rappor.params import Params
from deniable.mechanisms.rappor.tree import cut_text

MAX_POSITIONS = 2**27  # candidates × m × h: a million candidates at m = 64 and h = 2
YES_NO_NAME = "TRUE"


@dataclass(frozen=True, eq=False)
class CandidateMap:
    names: tuple[str, ...]
    cells: NDArray[np.int32]  # a row a candidate: cohort × k + bit. A repeated cell counts once.
    k: int
    m: int

    @classmethod
    def of_bits(cls, names: tuple[str, ...], bits: NDArray[np.integer[Any]], k: int) -> "CandidateMap":
        """From each candidate's bit in each cohort, or its h bits there."""
        m = bits.shape[1]
        starts = k * np.arange(m, dtype=np.int32).repeat(math.prod(bits.shape[2:]))
        return cls(names, np.add(bits.reshape(len(names), len(starts)), starts, dtype=np.int32), k, m)

    def build_matrix(self) -> Any:
        """A sparse (m × k) by candidates array of ones, in compressed columns."""
        from scipy import sparse

        count, width = self.cells.shape
        columns = (np.ones(count * width), self.cells.ravel(), np.arange(count + 1) * width)
        matrix = sparse.csc_array(columns, shape=(self.m * self.k, count), copy=True)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return matrix


def require_room(candidates: int, params: Params | BucketParams) -> None:
    m, h = params.m, params.h if isinstance(params, Params) else 1
    if candidates > (most := MAX_POSITIONS // (m * h)):
        raise InputError(f"with m = {m} and h = {h} the limit is {most:,} candidates")


def encode_candidates(names: Sequence[str]) -> list[bytes]:
    encoded = [data for name in names if (data := encode_value(name)) is not None]
    if len(encoded) < len(names):
        raise InputError(f"each candidate must be text of at most {MAX_VALUE_BYTES:,} bytes")
    return encoded


def hash_candidates(candidates: Sequence[str], params: Params) -> CandidateMap:
    """Hash each distinct candidate, exactly as given, in the order of a map file: by cohort, then hash."""
    names = tuple(dict.fromkeys(candidates))
    require_room(len(names), params)
    if params.is_basic and params.values is None:
        params = params.with_values(candidates)
    if params.is_yes_no:
        names = (YES_NO_NAME,)
    locate, cohorts = make_locator(params), range(params.m)
    encoded = encode_candidates(names)
    if params.values is not None and (unlisted := set(names) - set(params.values)):
        raise InputError(f"{min(unlisted)!r} is not one of the values that Basic RAPPOR's bits stand for")

    bits = np.empty((len(names), params.m, params.h), np.int32)
    if params.hash == "tree":
        bits[:, :, 0] = locate_bodies([cut_text(data, params.max_bytes) for data in encoded], params.m)
    elif params.hash in DIGEST_RULES and not params.is_yes_no:
        for cohort in cohorts:
            bits[:, cohort] = digest_bits([cohort.to_bytes(4, "big") + data for data in encoded], params)
    else:
        for cohort in cohorts:
            bits[:, cohort] = np.reshape([locate(name, cohort) for name in names], (-1, params.h))
    return CandidateMap.of_bits(names, bits, params.k)


def digest_bits(messages: Sequence[bytes], params: Params) -> NDArray[np.int32]:
    """The h bits of each message, which is a cohort's 4 big-endian bytes and then a value."""
    rule = DIGEST_RULES[params.hash]
    digest, word = rule.digest, np.dtype(rule.order + rule.word)
    words = np.frombuffer(b"".join([digest(message).digest() for message in messages]), word)
    words = words.reshape(-1, digest(b"").digest_size // word.itemsize)
    return (words[:, : params.h].astype(np.int64) % params.k).astype(np.int32)
