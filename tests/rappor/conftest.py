import numpy as np
import pytest

from deniable.bulk.candidate_map import hash_candidates
from deniable.rappor.simulation.populations import draw_counts


@pytest.fixture
def collect():
    """Seeded counts: the values' names, their counts, and the share of clients that held each."""

    def draw(params, shares, clients, seed=0):
        names = list(params.values or (f"{seed}.{rank}" for rank in range(len(shares))))
        hashed = hash_candidates(names, params)
        counts, holders = draw_counts(
            params, hashed, np.asarray(shares, float), clients, np.random.default_rng(seed)
        )
        return names, counts, dict(zip(names, holders / clients, strict=True))

    return draw
