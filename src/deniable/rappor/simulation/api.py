"""What a collection would find, tried on a made-up population."""

import os
from collections import Counter

import numpy as np

from deniable.bulk.candidate_map import YES_NO_NAME, hash_candidates
from deniable.files.output import refuse_overwrite, write_text
from deniable.files.rappor.counts import format_counts
from deniable.files.sources import Source
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.api import decode
from deniable.rappor.decoding.estimates import Method
from deniable.rappor.encoding.true_values import ValuesInput, load_values
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_candidates, load_params, parse_option
from deniable.rappor.simulation.populations import SHAPES, Shape, draw_counts, shape_shares
from deniable.rappor.simulation.result import Simulated, compare_with_truth
from deniable.stats.arrays import Floats

MAX_SIMULATED = 10**12
MAX_VALUES = 10**6


def simulate(
    params: ParamsInput,
    n: Number = 1_000_000,
    *,
    values: Number = 100,
    shape: Shape = "zipf",
    population: ValuesInput | None = None,
    share: Number | None = None,
    candidates: CandidatesInput | None = None,
    method: Method = "default",
    seed: int | None = None,
    counts_output: Source | None = None,
) -> Simulated:
    """Draw the counts of `n` clients, decode them, and set the estimates beside the truth.

    Args:
        params: The parameters to try, as `Params` or a params file.
        n: The number of clients. Each reports once.
        values: How many distinct made-up values they hold.
        shape: How the shares of those values fall off with their rank.
        population: Anything that `encode` takes. Its values and their proportions replace the made-up ones.
        share: For a yes/no question (k = 1), the true share of yes.
        candidates: The values to look for. By default, every value and as many again that nobody holds.
        method: The decoder, as in `decode`.
        seed: Repeats a simulation exactly.
        counts_output: A file for the simulated counts.

    Returns:
        The decoded shares, each with its true share, and a score of the detections.

    Examples:
        >>> from deniable import rappor
        >>> params = rappor.Params(k=32, h=2, m=16, p=0.25, q=0.75, f=0.5)
        >>> top = rappor.simulate(params, 100_000, values=3, seed=1).estimates[0]
        >>> top.value, round(top.true_share, 1), round(top.share, 1)
        ('value-1', 0.5, 0.5)
    """
    inputs = [x for x in (params, population, candidates) if isinstance(x, str | os.PathLike)]
    refuse_overwrite(counts_output, *inputs)
    listed = None if candidates is None else load_candidates(candidates)
    params = load_params(params, listed)
    clients = parse_whole(n, argument("n"), 1, MAX_SIMULATED)
    if params.is_yes_no != (share is not None):
        raise InputError(
            f"a yes/no question (k = 1), and no other, takes the share of yes ({argument('share')})"
        )
    if share is not None:
        names, shares = [YES_NO_NAME], np.array([float(parse_probability(share, argument("share")))])
    elif population is not None:
        names, shares = _tally_population(population, params)
    else:
        names = _name_values(params, parse_whole(values, argument("values"), 1, MAX_VALUES), listed)
        shares = shape_shares(parse_option("shape", shape, [*SHAPES]), len(names))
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


def _tally_population(population: ValuesInput, params: Params) -> tuple[list[str], Floats]:
    tally: Counter[object] = Counter()
    for batch in load_values(population, params.m):
        codes, sizes = np.unique(batch.codes, return_counts=True)
        for code, size in zip(codes.tolist(), sizes.tolist(), strict=True):
            tally[batch.distinct[code] if code >= 0 else None] += size
        if len(tally) > MAX_VALUES:
            raise InputError(f"the population has more than the limit of {MAX_VALUES:,} distinct values")
    allowed = tally.keys() if params.values is None else set(params.values)
    names = [value for value in tally if isinstance(value, str) and value in allowed]
    if not names:
        raise InputError("the population holds no value that these parameters can report")
    return names, np.array([tally[name] for name in names]) / tally.total()
