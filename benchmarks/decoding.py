"""Measures both decoders on seeded populations, with lists that are whole, incomplete or all wrong.

Run from the project's root: python -m benchmarks.decoding [RUNS]
"""

import sys

import numpy as np

from deniable import rappor
from deniable.bulk.candidate_map import hash_candidates
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.simulation.populations import draw_counts, shape_shares

PAPER = Params(128, 2, 16, 0.5, 0.75, 0.5, "sha256")
NARROW = Params(16, 1, 64, 0.7, 0.2, 0.3, "sha256")
LIGHT = Params(256, 1, 16, "0.000336", 0.5, 0, "sha256")  # ε = 8
VALUES = 200
# The parameters, the clients, the ranks of the held values that are listed, and the candidates nobody holds.
CASES = {
    "whole list": (PAPER, 10**6, range(VALUES), 200),
    "whole list, k = 16, h = 1, m = 64": (NARROW, 10**6, range(VALUES), 200),
    "whole list, 20,000 clients at ε = 8": (LIGHT, 20_000, range(VALUES), 200),
    "every third value unlisted": (PAPER, 10**7, [x for x in range(VALUES) if x % 3 != 2], 200),
    "the commonest three unlisted": (PAPER, 10**7, range(3, VALUES), 200),
    "no real value listed": (PAPER, 10**7, [], 100),
}


def run(params: Params, clients: int, listed: list[int], absent: int, method: str, seed: int) -> tuple:
    """The error, and for each detection whether it is false and whether its interval holds."""
    names, rng = [f"{seed}.{rank}" for rank in range(VALUES + absent)], np.random.default_rng(seed)
    shares = shape_shares("zipf", VALUES)
    counts, holders = draw_counts(params, hash_candidates(names[:VALUES], params), shares, clients, rng)
    truth = {names[rank]: holders[rank] / clients for rank in listed} | dict.fromkeys(names[VALUES:], 0)
    found = rappor.decode(params, counts, candidates=list(truth), method=method).tidy()
    true, detected = found.value.map(truth), found.detected
    holds = (found.ci_low <= true) & (true <= found.ci_high)
    return np.linalg.norm(found.share - true), (true == 0)[detected], holds[detected]


if __name__ == "__main__":
    print("| List | Method | Error | Detected | False discovery rate | Coverage |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        for method in ("default", "paper"):
            runs = [run(*case, method, seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 200)]
            errors, are_false, holds = zip(*runs, strict=True)
            rate = np.mean([each.sum() / max(len(each), 1) for each in are_false])
            coverage = f"{np.concatenate(holds).mean():.0%}" if case[2] else ""
            detected = np.mean([*map(len, holds)])
            print(
                f"| {name} | {method} | {np.mean(errors):.4f} | {detected:.1f} | {rate:.1%} | {coverage} |",
                flush=True,
            )
