"""Measures `rappor joint` on seeded 20 by 5 tables, with k = 32, h = 2, m = 64, p = 1/4 and q = 3/4.

Run from the project's root: python -m benchmarks.joints [RUNS]
"""

import sys
import time

import numpy as np
import pandas as pd

from deniable import rappor
from deniable.bulk.candidate_map import hash_candidates
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.simulation.populations import shape_shares


def draw_reports(name: str, params: Params, values: list[str], codes: np.ndarray, rng) -> dict[str, object]:
    """Seeded reports, as the columns that `joint` reads."""
    cohorts, bits = rng.integers(params.m, size=len(codes)), np.zeros((len(codes), params.k), bool)
    places = (
        hash_candidates(values, params).cells.reshape(len(values), params.m, -1)[codes, cohorts] % params.k
    )
    np.put_along_axis(bits, places, True, axis=1)
    noisy = rng.random(bits.shape, np.float32) < np.where(
        bits, np.float32(params.q_star), np.float32(params.p_star)
    )
    texts = (noisy[:, ::-1] + np.uint8(48)).view(f"S{params.k}").ravel().astype(str)
    return {name: texts, f"{name}_cohort": cohorts}


def run(f: float, clients: int, seed: int) -> tuple[float, list[bool], float]:
    """The total variation, whether each cell's interval holds, and the seconds taken."""
    rng, params = np.random.default_rng(seed), Params(32, 2, 64, 0.25, 0.75, f, "sha256")
    truth = shape_shares("zipf", 20)[:, None] * rng.dirichlet(np.ones(5), 20)
    first, second = ([f"{name}{seed}.{i}" for i in range(count)] for name, count in (("a", 20), ("b", 5)))
    rows, columns = np.divmod(rng.choice(truth.size, clients, p=truth.ravel()), 5)
    table = pd.DataFrame(
        draw_reports("a", params, first, rows, rng) | draw_reports("b", params, second, columns, rng)
    )
    start = time.perf_counter()
    found = rappor.joint(
        table, "a", "b", params1=params, params2=params, candidates1=first, candidates2=second
    )
    seconds, shares = time.perf_counter() - start, pd.DataFrame(truth, first, second).stack()
    cells = found.tidy().set_index(["first", "second"])
    true = shares.reindex(cells.index, fill_value=0)
    holds = ((cells.ci_low <= true) & (true <= cells.ci_high))[true > 0].tolist()
    return ((cells.share - true).abs().sum() + 1 - true.sum()) / 2, holds, seconds


if __name__ == "__main__":
    print("| f | Mean total variation | Coverage | Median time |\n" + "|---" * 4 + "|")
    for f in (0, 0.5):
        runs = [run(f, 10**6, seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10)]
        errors, holds, seconds = zip(*runs, strict=True)
        print(
            f"| {f} | {np.mean(errors):.4f} | {np.concatenate(holds).mean():.1%} | {np.median(seconds):.1f} "
            "s |"
        )
