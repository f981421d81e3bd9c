"""Made-up populations and the counts that they would send. Seeded, and so never for real people."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.mechanisms.rappor.params import Params
from deniable.stats.arrays import Floats

Shape = Literal["zipf", "exponential", "normal", "uniform"]

# The weight of each rank, 1 to n.
SHAPES: dict[Shape, Callable[[Floats], Floats]] = {
    "zipf": lambda rank: 1 / rank,
    "exponential": lambda rank: np.exp(-5 * rank / rank.size),
    "normal": lambda rank: np.exp(-0.5 * ((rank - rank.mean()) / (rank.size / 6)) ** 2),
    "uniform": np.ones_like,
}


def shape_shares(shape: Shape, values: int) -> Floats:
    weights = SHAPES[shape](np.arange(1.0, values + 1))
    return weights / float(weights.sum())


def draw_counts(
    params: Params, values: CandidateMap, shares: Floats, clients: int, rng: np.random.Generator
) -> tuple[Counts, NDArray[np.int64]]:
    """Counts from their exact distribution, one report a client, and how many clients held each value.

    Where `shares` sums to less than 1, the other clients hold no value.
    """
    sizes = rng.multinomial(clients, np.full(params.m, 1 / params.m))
    probabilities = np.append(shares, max(0.0, 1 - shares.sum()))
    by_cell = values.build_matrix().tocsr()
    holders, truly_set = np.zeros(len(shares), np.int64), np.empty((params.m, params.k), np.int64)
    for cohort, size in enumerate(sizes):
        held = rng.multinomial(size, probabilities / probabilities.sum())[:-1]
        holders += held
        truly_set[cohort] = by_cell[cohort * params.k : (cohort + 1) * params.k] @ held
    ones = rng.binomial(truly_set, float(params.q_star))
    ones += rng.binomial(sizes[:, None] - truly_set, float(params.p_star))
    return Counts(np.column_stack([sizes, ones])), holders
