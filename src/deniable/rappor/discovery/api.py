"""The common values, read from the counts with no list of candidates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.bulk.tree import locate_bodies
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.default import estimate_by_default
from deniable.rappor.decoding.estimates import DetectionRule, Estimates
from deniable.rappor.decoding.problem import pose_problem
from deniable.rappor.decoding.result import FATAL_CODES, get_fields
from deniable.rappor.decoding.solution import build_result, describe_collection, describe_shares
from deniable.rappor.discovery.detection_limit import predict_detection_limit
from deniable.rappor.discovery.result import Discovered, FoundShare
from deniable.rappor.discovery.rounds import MOST_FOUND, Discovery, find_values
from deniable.rappor.inputs import CountsInput, ParamsInput, ReportsInput, load_counts, load_params
from deniable.report.formats import count_of, percent

CUT_SIGN = "…"

_HOW = (
    "A tree code chose each report's bit. Values were read byte by byte with a beam search, and kept only if "
    "their evidence outweighed the number of strings that could have been tried. Their shares were then "
    "fitted together, and the intervals of those that were barely found allow for that selection."
)


def discover(
    params: ParamsInput, counts: CountsInput | None = None, *, reports: ReportsInput | None = None
) -> Discovered:
    """Find the common values with no list of candidates.

    Args:
        params: The parameters that the clients used, as `Params` or a params file. The hash must be "tree".
        counts: The counts, in any form that `decode` takes.
        reports: Anything that `sum_reports` takes, in place of `counts`.

    Returns:
        Each value that was found, with its share and confidence interval.

    Examples:
        >>> from deniable import rappor
        >>> params = rappor.Params(k=256, h=1, m=32, p=0.02, q=0.5, f=0, hash="tree", max_bytes=4)
        >>> reports = rappor.encode(["vim"] * 15_000 + ["emacs"] * 5_000, params)
        >>> [row.value for row in rappor.discover(params, reports=reports).estimates[:2]]
        ['vim', 'emac…']
    """
    params = load_params(params)
    if params.hash != "tree":
        raise InputError(
            f"reports made with hash {params.hash} cannot be read without candidates. Decode them with a "
            f"list, or collect with the parameters that the planner chooses for {argument('discover', True)}."
        )
    summed, warnings = load_counts(params, counts, reports)
    found = find_values(params, summed)
    bodies = [each.body for each in found]
    problem = pose_problem(params, summed, _map_bodies(params, bodies or [b""]))  # the checks need a column
    estimates = estimate_by_default(problem)
    if found:
        estimates = _allow_for_selection(estimates, found)
    decoded = build_result(problem, estimates, "default", DetectionRule())
    cut = {_name(body) for body in bodies if body.endswith(tree.CUT_MARK)}
    rows = [
        FoundShare(**get_fields(replace(x, detected=True)), cut=x.value in cut) for x in decoded.estimates
    ]
    limit = predict_detection_limit(params, summed.total)
    decoded = replace(
        decoded,
        estimates=tuple(rows[: len(found)]),
        unlisted_share=decoded.unlisted_share if found else 1.0,
        smallest_detectable_share=limit,
        title=f"Values found in {count_of(summed.total, 'report')} ({params})",
        methods=f"{describe_collection(problem)} {_HOW}",
        notes=(*_describe_search(params, summed.total, limit, bodies), *describe_shares(problem, estimates)),
        warnings=(*warnings, *(x for x in decoded.warnings if x.code in FATAL_CODES)),
    )
    return Discovered(**get_fields(decoded))


def _describe_search(params: Params, reports: int, limit: float, bodies: list[bytes]) -> Iterator[str]:
    outcome = (
        f"found from a share of {percent(limit)}. Rarer values may be there unseen" if limit < 1 else "missed"
    )
    yield (
        f"With {count_of(reports, 'report')}, plain text of up to {params.max_bytes} bytes is nearly always "
        f"{outcome}."
    )
    if any(body.endswith(tree.CUT_MARK) for body in bodies):
        yield f"A value that ends in {CUT_SIGN} was cut at the limit, and stands for all that begin so."
    if len(bodies) >= MOST_FOUND:
        yield f"The search stopped at its limit of {MOST_FOUND:,} values."


def map_found_values(params: Params, tables: Iterable[NDArray[np.int64]]) -> CandidateMap | None:
    """All the values that are found in any of several tables of counts, as candidates to decode with."""
    bodies = dict.fromkeys(each.body for table in tables for each in find_values(params, Counts(table)))
    return _map_bodies(params, list(bodies)) if bodies else None


def _map_bodies(params: Params, bodies: list[bytes]) -> CandidateMap:
    cells = (locate_bodies(bodies, params.m) + tree.BITS * np.arange(params.m)).astype(np.int32)
    return CandidateMap(tuple(map(_name, bodies)), cells, params.k, params.m)


def _name(body: bytes) -> str:
    return body.replace(tree.CUT_MARK, CUT_SIGN.encode()).decode()


def _allow_for_selection(estimates: Estimates, found: list[Discovery]) -> Estimates:
    """The truth may lie further below a reading that had to be about this high to be seen."""
    drops, slack = np.linspace(1.96, 5, 100)[:, None], np.array([each.slack for each in found])
    tails = np.exp(special.log_ndtr(-drops) - special.log_ndtr(slack - drops))
    drop = drops[np.minimum((tails > 0.025).sum(axis=0), len(drops) - 1), 0]
    low = np.minimum(estimates.ci_low, estimates.unbiased_share - drop * estimates.unbiased_std_error).clip(0)
    return replace(estimates, ci_low=low, p_value=np.array([each.p_value for each in found]))
