"""Search, take out what was found, and search again with a wider beam."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from deniable.bulk.counts import Counts
from deniable.bulk.tree import locate_bodies
from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.discovery.beam import search_size
from deniable.rappor.discovery.evidence import TAG_COST, Evidence, Find, is_convincing
from deniable.rappor.discovery.text_prior import TextPrior
from deniable.stats.arrays import Floats

MOST_FOUND = 2000
_WIDTHS = (16, 128, 1024, 4096)
_MOST_ROUNDS = 40
_STEPS_AT_FULL_WIDTH = 26 * 26  # a longer limit on the length narrows the beams, to bound the time


@dataclass(frozen=True)
class Discovery:
    body: bytes
    p_value: float  # bounds the chance that any string that nobody holds is as convincing
    slack: float  # how many standard errors lower its share could have read, and it still be found


def find_values(params: Params, counts: Counts) -> list[Discovery]:
    assert params.max_bytes is not None
    search, sizes = _Search(counts.debias(params), counts), range(params.max_bytes + 2)
    narrowing, rounds = min(1.0, _STEPS_AT_FULL_WIDTH / len(sizes) ** 2), 0
    cutoffs: dict[int, Floats] = {}
    for width in _WIDTHS:
        width = max(_WIDTHS[0], int(width * narrowing))
        while rounds < _MOST_ROUNDS and len(search.finds) < MOST_FOUND:
            prior, before, found = TextPrior(search.finds), set(search.finds), []
            for size in sizes:
                finds, cutoffs[size] = search_size(search.evidence, prior, size, params.max_bytes, width)
                found += finds
            search.add(found)
            rounds += 1
            # A few more finds hardly change what is left, so the next beam will do better than this one.
            if len(search.finds.keys() - before) <= len(before) / 8:
                break
    luck = math.log(rounds * len(sizes)) - TAG_COST
    return [
        Discovery(
            find.body,
            math.exp(min(luck - gains.sum(), 0)),
            search.evidence.measure_slack(find, gains, cutoffs[len(find.body)]),
        )
        for find, gains in zip(search.finds.values(), search.gains, strict=True)
    ]


@dataclass
class _Search:
    rates: Floats
    counts: Counts
    finds: dict[bytes, Find] = field(default_factory=dict)
    gains: list[Floats] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.evidence = Evidence(self.rates, self.counts.reports)

    def add(self, found: list[Find]) -> None:
        """A find stays only while it is convincing with the others' shares taken out."""
        self.finds = {find.body: find for find in found[:MOST_FOUND]} | self.finds
        while True:
            self._fit()
            doubtful = [
                body for body, gains in zip(self.finds, self.gains, strict=True) if not is_convincing(gains)
            ]
            if not doubtful:
                return
            # Two spellings of one value can make each other doubtful, so the weaker go first.
            strength = dict(zip(self.finds, map(np.sum, self.gains), strict=True))
            for body in sorted(doubtful, key=strength.__getitem__)[: (len(doubtful) + 1) // 2]:
                del self.finds[body]

    def _fit(self) -> None:
        m, weights = len(self.rates), self.counts.reports / self.counts.total
        bits = locate_bodies(list(self.finds), m)
        cells, starts = (bits + tree.BITS * np.arange(m)).ravel(), m * np.arange(len(bits) + 1)
        matrix = sparse.csc_array((np.ones(bits.size), cells, starts), shape=(self.rates.size, len(bits)))
        weighted = sparse.diags_array(np.repeat(weights, tree.BITS)) @ matrix
        # Each cohort's mean is taken out, as it holds the even background of rarer values.
        gram = (weighted.T @ matrix).toarray() - 1 / tree.BITS + 1e-9 * np.eye(len(bits))
        shares = np.linalg.solve(
            gram, weighted.T @ (self.rates - self.rates.mean(axis=1, keepdims=True)).ravel()
        )
        self.evidence = Evidence(
            self.rates - (matrix @ shares).reshape(self.rates.shape), self.counts.reports
        )
        self.gains = self.evidence.score_finds(list(self.finds.values()), bits, shares)
