"""Times other libraries on 128-bit reports, in their own environment. Prints one job's rates as JSON."""

import hashlib
import json
import sys

import numpy as np

from benchmarks.timing import measure_rate

BITS, EPSILON = 128, 1.0743


def time_encoding() -> dict[str, float]:
    from multi_freq_ldpy.pure_frequency_oracles.UE import UE_Client
    from pure_ldp.frequency_oracles import RAPPORClient, UEClient

    def first_hash(value: object) -> int:
        return hashlib.md5(str(value).encode()).digest()[0] % BITS

    unary, hashed = UEClient(EPSILON, BITS), RAPPORClient(0.5, BITS, [[first_hash] * 2] * 16, 16)

    def repeat(encode, count: int):
        return measure_rate(count, lambda: all(encode(1 + i % 100) is not None for i in range(count)))

    return {
        "multi-freq-ldpy": repeat(lambda value: UE_Client(value, BITS, EPSILON), 50_000),
        "pure-ldp, unary": repeat(unary.privatise, 5000),
        "pure-ldp, RAPPOR": repeat(hashed.privatise, 5000),
    }


def time_opendp() -> dict[str, float]:
    import opendp.prelude as dp

    dp.enable_features("contrib")
    mechanism = dp.m.make_randomized_response_bitvec(
        dp.bitvector_domain(max_weight=2), dp.discrete_distance(), f=0.5
    )
    bits = np.packbits(np.arange(BITS) < 2)
    return {"OpenDP": measure_rate(1000, lambda: [mechanism(bits) for _ in range(1000)])}


def time_summing() -> dict[str, float]:
    from multi_freq_ldpy.pure_frequency_oracles.UE import UE_Aggregator_MI, UE_Client
    from pure_ldp.frequency_oracles import UEServer

    reports = [UE_Client(i % 100, BITS, EPSILON) for i in range(100_000)]
    return {
        "multi-freq-ldpy": measure_rate(len(reports), lambda: UE_Aggregator_MI(reports, EPSILON)),
        "pure-ldp": measure_rate(len(reports), lambda: UEServer(EPSILON, BITS).aggregate_all(reports)),
    }


if __name__ == "__main__":
    print(
        json.dumps({"encoding": time_encoding, "opendp": time_opendp, "summing": time_summing}[sys.argv[1]]())
    )
