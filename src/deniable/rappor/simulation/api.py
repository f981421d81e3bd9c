"""What a collection would find, tried on a made-up population."""

from collections import Counter
from typing import Any

import numpy as np

from deniable.bulk.candidate_map import YES_NO_NAME, hash_candidates
from deniable.files.output import write_text
from deniable.files.rappor.counts import format_counts
from deniable.files.sources import Source
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.api import decode
from deniable.rappor.encoding.true_values import load_values
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_candidates, load_params
from deniable.rappor.simulation.populations import Shares, draw_counts, shape_shares
from deniable.rappor.simulation.result import compare_with_truth
from deniable.report.untyped import Result

MAX_CLIENTS, MAX_VALUES = 10**12, 10**6


def simulate(
    params: ParamsInput,
    n: Number = 1_000_000,
    *,
    values: Number = 100,
    shape: str = "zipf",
    population: Any = None,
    share: Number | None = None,
    candidates: CandidatesInput | None = None,
    method: str = "default",
    seed: int | None = None,
    counts_output: Source | None = None,
) -> Result:
    """Draw the counts of `n` clients, decode them, and set the estimates beside the truth.

    Clients hold one of `values` made-up values, with shares of the given `shape`; or values in the
    proportions of `population`, which is anything that `encode` takes. A yes/no question needs `share`.
    The decoder looks for `candidates`, or else for every value and as many again that nobody holds.
    """
    listed = None if candidates is None else load_candidates(candidates)
    params = load_params(params, listed)
    clients = parse_whole(n, "n", 1, MAX_CLIENTS)
    if params.is_yes_no != (share is not None):
        raise InputError(
            "a yes/no question (k = 1), and no other, takes the share who would say yes (--share)"
        )
    if share is not None:
        names, shares = [YES_NO_NAME], np.array([float(parse_probability(share, "share"))])
    elif population is not None:
        names, shares = _tally_population(population, params)
    else:
        names = _name_values(params, parse_whole(values, "values", 1, MAX_VALUES), listed)
        shares = shape_shares(shape, len(names))
    if params.is_basic and params.values is None and not params.is_yes_no:
        params = params.with_values(names)

    counts, holders = draw_counts(
        params, hash_candidates(names, params), shares, clients, np.random.default_rng(seed)
    )
    if params.is_basic or params.is_yes_no:
        listed = None
    elif listed is None:
        listed = [*names, *(f"decoy-{number}" for number in range(1, len(names) + 1))]
    decoded = decode(params, counts, candidates=listed, method=method)
    if counts_output is not None:
        write_text(counts_output, format_counts(counts))
    truth = dict(zip(["yes"] if params.is_yes_no else names, (holders / clients).tolist(), strict=True))
    origin = f"The counts of {clients:,} simulated clients were drawn from their exact distribution."
    return compare_with_truth(decoded, truth, f"Simulated {params.variant}", origin)


def _name_values(params: Params, count: int, listed: list[str] | None) -> list[str]:
    if params.values is not None:
        return list(params.values)
    if listed is not None:
        return list(dict.fromkeys(listed))[:count]
    return [f"value-{rank}" for rank in range(1, (params.k if params.is_basic else count) + 1)]


def _tally_population(population: Any, params: Params) -> tuple[list[str], Shares]:
    tally: Counter[object] = Counter()
    for batch in load_values(population, params.m):
        codes, sizes = np.unique(batch.codes, return_counts=True)
        tally.update(
            {batch.distinct[code]: size for code, size in zip(codes.tolist(), sizes.tolist(), strict=True)}
        )
        if len(tally) > MAX_VALUES:
            raise InputError(f"the population has more than the limit of {MAX_VALUES:,} distinct values")
    allowed = tally.keys() if params.values is None else set(params.values)
    names = [value for value in tally if isinstance(value, str) and value in allowed]
    if not names:
        raise InputError("the population holds no value that these parameters can report")
    return names, np.array([tally[name] for name in names]) / tally.total()
