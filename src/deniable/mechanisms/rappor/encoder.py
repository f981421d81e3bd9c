"""One client's RAPPOR reports for one question."""

from __future__ import annotations

from typing import NamedTuple

from ..coins import biased_bits
from ..errors import InputError
from .hashing import make_locator
from .params import Params
from .permanent import derive_cohort, derive_permanent_bits

SECRET_BYTES = 32
MIN_SECRET_BYTES = 16


def require_secret(secret: object) -> None:
    if not isinstance(secret, bytes) or len(secret) < MIN_SECRET_BYTES:
        raise InputError(f"a client's secret must be at least {MIN_SECRET_BYTES} random bytes")


class Report(NamedTuple):
    cohort: int
    bits: str  # k zeros and ones, bit k − 1 first


class Encoder:
    """Hash, permanent step, instantaneous step. One report costs `params.epsilon_one`.

    Keep the secret: any number of reports of one value cost `params.epsilon_infinity` only while it stays
    the same. Outside a collection, the fingerprint is that of the parameters.
    """

    def __init__(
        self,
        params: Params,
        secret: bytes,
        question: str = "",
        fingerprint: str | None = None,
        cohort: int | None = None,
    ) -> None:
        params.require_noise()
        require_secret(secret)
        if cohort is not None and not 0 <= cohort < params.m:
            raise InputError(f"the cohort must be from 0 to {params.m - 1}")
        self.params = params
        self._locate = make_locator(params)
        self._key = (secret, fingerprint or params.fingerprint, question)
        self.cohort = derive_cohort(*self._key, params.m) if cohort is None else cohort

    def bloom_bits(self, value: object) -> int:
        """The value's own bits, with no noise. They must never leave the device."""
        return sum({1 << bit for bit in self._locate(value, self.cohort)})

    def permanent_bits(self, value: object) -> int:
        """The bits after the permanent step. They must never leave the device either."""
        return derive_permanent_bits(*self._key, self.bloom_bits(value), self.params.k, self.params.f)

    def encode(self, value: object) -> Report:
        """A fresh report. Anything outside the question's domain is reported as "no value"."""
        k, permanent = self.params.k, self.permanent_bits(value)
        bits = (permanent & biased_bits(self.params.q, k)) | (~permanent & biased_bits(self.params.p, k))
        return Report(self.cohort, format(bits, f"0{k}b"))
