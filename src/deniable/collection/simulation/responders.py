"""Many pretend installs' answers to one question, with the real hash and the client's own probabilities.

Each install keeps its cohort and its permanent noise. The instantaneous step is drawn as counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deniable.bulk.buckets import locate_no_value, map_buckets
from deniable.bulk.candidate_map import hash_candidates
from deniable.collector.kinds.base import Tally
from deniable.mechanisms.channel import NO_YES
from deniable.mechanisms.collection.buckets import BucketQuestion
from deniable.mechanisms.collection.question import Question
from deniable.mechanisms.collection.rappor import RapporQuestion
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.tree import absorb

Indices = NDArray[np.intp]
Q = TypeVar("Q", bound=Question)


class Responders(ABC, Generic[Q]):
    """Every install starts as a new one. A value is a place in `values`, or one past them for "no value"."""

    def __init__(self, question: Q, values: Sequence[str], installs: int, rng: np.random.Generator) -> None:
        self.question = question
        self.rng = rng
        self.has_run_out = False  # whether some install could not report its value
        self._prepare(values, installs)
        self.renew(np.arange(installs))

    @staticmethod
    @abstractmethod
    def list_labels(question: Q) -> Sequence[str] | None:
        """The values that the question lists, or None if it takes any text."""

    @abstractmethod
    def _prepare(self, values: Sequence[str], installs: int) -> None: ...

    @abstractmethod
    def renew(self, installs: Indices) -> None:
        """Give these installs new secrets."""

    @abstractmethod
    def report(self, installs: Indices, values: Indices) -> Tally:
        """The tally of one report from each of these installs."""


class BucketResponders(Responders[BucketQuestion]):
    @staticmethod
    def list_labels(question: BucketQuestion) -> Sequence[str] | None:
        return question.labels

    def _prepare(self, values: Sequence[str], installs: int) -> None:
        params = self.question.params
        if params.hash == "index":
            self.buckets = np.arange(params.g)[:, None]
        else:
            hashed = map_buckets(params, self.question.texts or values).cells % params.g
            self.buckets = np.vstack([hashed, locate_no_value(params)])
        self.cohorts = np.zeros(installs, np.int32)
        self.permanent = np.zeros((installs, params.g), np.uint8)

    def renew(self, installs: Indices) -> None:
        params = self.question.params
        shape = len(installs), params.g
        self.cohorts[installs] = self.rng.integers(params.m, size=len(installs))
        is_kept = self.rng.random(shape, np.float32) < float(params.a)
        self.permanent[installs] = np.where(
            is_kept,
            np.arange(params.g, dtype=np.uint8),
            self.rng.integers(params.g, size=shape, dtype=np.uint8),
        )

    def report(self, installs: Indices, values: Indices) -> Tally:
        params = self.question.params
        cohorts = self.cohorts[installs]
        cells = cohorts * params.g + self.permanent[installs, self.buckets[values, cohorts]]
        permanent = np.bincount(cells, minlength=params.m * params.g).reshape(params.m, params.g)
        kept = self.rng.binomial(permanent, float(params.b))
        redrawn = self.rng.multinomial((permanent - kept).sum(axis=1), np.full(params.g, 1 / params.g))
        return np.column_stack([permanent.sum(axis=1), kept + redrawn])


class RapporResponders(Responders[RapporQuestion]):
    """An install's permanent bits are a hash of its seed and its value, worked out when the value changes."""

    @staticmethod
    def list_labels(question: RapporQuestion) -> Sequence[str] | None:
        return NO_YES if question.params.is_yes_no else question.params.values

    def _prepare(self, values: Sequence[str], installs: int) -> None:
        params = self.question.params
        self.blooms = np.zeros((len(values) + 1, params.m * params.k), bool)
        if params.is_yes_no:
            self.blooms[1] = True
        else:
            np.put_along_axis(self.blooms[:-1], hash_candidates(values, params).cells, True, axis=1)
        self.cohorts = np.zeros(installs, np.int32)
        self.seeds = np.zeros(installs, np.uint32)
        self.shown = np.zeros(installs, np.int32)
        self.slots = np.zeros((installs, min(self.question.max_values, len(values))), np.int32)
        self.permanent = np.zeros((installs, params.k), np.uint8)

    def renew(self, installs: Indices) -> None:
        self.cohorts[installs] = self.rng.integers(self.question.params.m, size=len(installs))
        self.seeds[installs] = self.rng.integers(2**32, size=len(installs))
        self.shown[installs] = self.slots[installs] = -1

    def report(self, installs: Indices, values: Indices) -> Tally:
        params = self.question.params
        no_value = len(self.blooms) - 1
        if params.is_yes_no:
            values = np.where(values == 1, 1, no_value)
        may_report = self._claim_slots(installs, values, no_value)
        self.has_run_out |= not may_report.all()
        values = np.where(may_report, values, no_value)
        changed = np.flatnonzero(self.shown[installs] != values)
        for part in np.array_split(changed, 1 + len(changed) * params.k // 2**22):
            self._show(installs[part], values[part])
        cohorts = self.cohorts[installs]
        members = sparse.csr_array(
            (np.ones(len(installs), np.int32), (cohorts, installs)), (params.m, len(self.cohorts))
        )
        ones = members @ self.permanent
        sizes = np.bincount(cohorts, minlength=params.m)[:, None]
        return np.hstack(
            [
                sizes,
                self.rng.binomial(ones, float(params.q)) + self.rng.binomial(sizes - ones, float(params.p)),
            ]
        )

    def _claim_slots(self, installs: Indices, values: Indices, no_value: int) -> NDArray[np.bool_]:
        """Which installs may report their value: those that have before, and those with a slot to spare."""
        slots = self.slots[installs]
        is_known = (slots == values[:, None]).any(axis=1) | (values == no_value)
        is_claimed = ~is_known & (slots[:, -1] < 0)
        self.slots[installs[is_claimed], (slots[is_claimed] >= 0).sum(axis=1)] = values[is_claimed]
        return np.asarray(is_known | is_claimed)

    def _show(self, installs: Indices, values: Indices) -> None:
        params = self.question.params
        streams = absorb(self.seeds[installs], values.astype(np.uint32))
        flips = absorb(streams[:, None], np.arange(params.k, dtype=np.uint32)) < float(params.f / 2) * 2**32
        blooms = self.blooms.reshape(-1, params.m, params.k)[values, self.cohorts[installs]]
        self.permanent[installs] = blooms ^ flips
        self.shown[installs] = values


_RESPONDERS: dict[str, type[Responders[Any]]] = {"buckets": BucketResponders, "rappor": RapporResponders}


def find_responders(question: Question) -> type[Responders[Any]]:
    if question.kind not in _RESPONDERS:
        raise InputError(
            f"question {question.name} is a survey question, and this simulates software that reports. "
            "`deniable survey simulate` simulates a survey."
        )
    return _RESPONDERS[question.kind]
