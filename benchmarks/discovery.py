"""Measures what `rappor discover` misses and invents, on seeded Zipf(1) populations of 10,000 strings.

Run from the project's root: python -m benchmarks.discovery [RUNS]
"""

import sys
import time

import numpy as np

from deniable import rappor
from deniable.bulk.candidate_map import hash_candidates
from deniable.rappor.discovery.detection_limit import predict_detection_limit
from deniable.rappor.planning.tuning import choose_tree_params
from deniable.rappor.simulation.populations import draw_counts, shape_shares

VALUES = 10_000
ALPHABET = list("abcdefghijklmnopqrstuvwxyz0123456789")
PRINTABLE = [*map(chr, range(33, 127))]


def make_domain(rng: np.random.Generator) -> str:
    letters = "".join(rng.choice(ALPHABET[:26], rng.integers(4, 17)))
    return rng.choice(["", "", "www."]) + letters + rng.choice([".com", ".com", ".org", ".net", ".de", ".io"])


def make_random(rng: np.random.Generator) -> str:
    return "".join(rng.choice(PRINTABLE, 24))


def run(make, clients: int, epsilon: float, shape: str, seed: int) -> tuple[float, int, list[bool], float]:
    """The largest share missed, the false strings, whether each interval holds, and the seconds taken."""
    rng, params = np.random.default_rng(seed), choose_tree_params((epsilon, None), 24)
    names = list(dict.fromkeys(make(rng) for _ in range(VALUES)))
    counts, holders = draw_counts(
        params, hash_candidates(names, params), shape_shares(shape, len(names)), clients, rng
    )
    truth, start = dict(zip(names, holders / clients, strict=True)), time.perf_counter()
    found = {row.value: row for row in rappor.discover(params, counts).estimates}
    holds = [row.ci_low <= truth.get(value, 0) <= row.ci_high for value, row in found.items()]
    missed = max(share for value, share in truth.items() if value not in found)
    return missed, len(found.keys() - truth.keys()), holds, time.perf_counter() - start


CASES = {
    "domains, 10⁶ clients": (make_domain, 10**6, 4, "zipf"),
    "random 24 characters, 10⁶": (make_random, 10**6, 4, "zipf"),
    "domains, 10⁷": (make_domain, 10**7, 4, "zipf"),
    "domains, 10⁶, ε = 2": (make_domain, 10**6, 2, "zipf"),
    "all equally rare, 10⁶": (make_domain, 10**6, 4, "uniform"),
}

if __name__ == "__main__":
    print(
        "| Values | Largest share missed | Planned | Found | False | Coverage | Slowest |\n"
        + "|---" * 7
        + "|"
    )
    for name, case in CASES.items():
        runs = [run(*case, seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 20)]
        missed, false, holds, seconds = zip(*runs, strict=True)
        every, planned = (
            np.concatenate(holds),
            predict_detection_limit(choose_tree_params((case[2], None), 24), case[1]),
        )
        coverage = f"{every.mean():.0%}" if len(every) else ""
        print(
            f"| {name} | {max(missed):.2%} | {planned:.2%} | {len(every) / len(runs):.0f} | {sum(false)} "
            f"| {coverage} | {max(seconds):.1f} s |",
            flush=True,
        )
