"""One pretend client's bits at each step, and what someone who averages its reports comes to see."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deniable.mechanisms.rappor.encoder import Encoder

Bits = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Watched:
    """Bit 0 comes first in each."""

    bloom: Bits
    permanent: Bits
    reports: Bits  # a row a report
    guesses: Bits  # of the permanent bits, after each report

    def measure_agreement(self, bits: Bits) -> NDArray[np.float64]:
        """After each report, the share of the guessed bits that match these."""
        return np.asarray((self.guesses == bits).mean(axis=1))


def watch_client(encoder: Encoder, value: str, reports: int) -> Watched:
    params = encoder.params
    texts = [
        format(bits, f"0{params.k}b") for bits in (encoder.bloom_bits(value), encoder.permanent_bits(value))
    ]
    texts += [encoder.encode(value).bits for _ in range(reports)]
    rows = (np.frombuffer("".join(texts).encode(), np.uint8) & np.uint8(1)).reshape(-1, params.k)[:, ::-1]
    rates = rows[2:].cumsum(axis=0) / np.arange(1, reports + 1)[:, None]
    guesses = abs(rates - float(params.q)) < abs(rates - float(params.p))
    return Watched(rows[0], rows[1], rows[2:], guesses.astype(np.uint8))
