"""The common values, read from the counts with no list of candidates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.bulk.tree import locate_bodies
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.api import gather_counts
from deniable.rappor.decoding.default import estimate_by_default
from deniable.rappor.decoding.diagnosis import diagnose
from deniable.rappor.decoding.estimates import DetectionRule, Estimates
from deniable.rappor.decoding.problem import pose_problem
from deniable.rappor.decoding.result import build_result, label_row
from deniable.rappor.discovery.reach import predict_reach
from deniable.rappor.discovery.rounds import MOST_FOUND, Discovery, find_values
from deniable.rappor.inputs import CountsInput, ParamsInput, load_params
from deniable.report.formats import count_of, percent
from deniable.report.result import DISTRUST
from deniable.report.untyped import Result
from deniable.stats.arrays import Floats

CUT_SIGN = "…"

_METHODS = (
    "{reports} were randomized by RAPPOR ({params}), each by a different client, with a tree code choosing "
    "the bit. Values were read byte by byte with a beam search, and kept only if their evidence outweighed "
    "the number of strings that could have been tried. Their shares were then fitted together, and the "
    "intervals of those that were barely found allow for that selection."
)


def discover(params: ParamsInput, counts: CountsInput | None = None, *, reports: Any = None) -> Result:
    """Find the common values in `counts` or `reports` made with hash tree, each by a different client.

    The result has the shape of `decode`'s. A value that was longer than the limit has `cut` true.
    """
    loaded = load_params(params)
    if loaded.hash != "tree":
        raise InputError(
            f"reports made with hash {loaded.hash} cannot be read without candidates. Use rappor decode, or "
            "collect with the parameters from rappor plan --discover."
        )
    summed, doubts = gather_counts(loaded, counts, reports)
    found = find_values(loaded, summed)
    names = [_name(each.body) for each in found]
    estimates, figures, warnings = _estimate(loaded, summed, found)
    warnings += doubts
    reach = predict_reach(loaded, summed.total)
    cut = {name for name, each in zip(names, found, strict=True) if each.body.endswith(tree.CUT_MARK)}
    notes = [
        f"With {count_of(summed.total, 'report')}, plain text of up to {loaded.max_bytes} bytes is nearly "
        "always "
        + (
            f"found from a share of {percent(reach)}. Rarer values may be there unseen."
            if reach < 1
            else "missed."
        ),
        *[f"A value that ends in {CUT_SIGN} was cut at the limit, and stands for all that begin so."]
        * bool(cut),
        *[f"The search stopped at its limit of {MOST_FOUND:,} values."] * (len(found) >= MOST_FOUND),
    ]
    sentence = "Found no value."
    if found:
        top = int(estimates.share.argmax())
        sentence = (
            f"Found {count_of(len(found), 'value')}, held by {percent(1 - figures['unlisted_share'])} of "
            f"clients. The most common is {label_row({'value': names[top]})}, with "
            f"{percent(estimates.share[top])}."
        )
    return build_result(
        loaded,
        summed.total,
        [(name,) for name in names],
        estimates,
        np.ones(len(found), bool),
        title=f"Values found in {count_of(summed.total, 'report')} ({loaded})",
        sentence=DISTRUST * bool(warnings) + sentence,
        methods=_METHODS.format(reports=count_of(summed.total, "report"), params=loaded),
        data=figures | {"smallest_detectable_share": reach},
        notes=notes,
        warnings=warnings,
        marks={"cut": np.array([name in cut for name in names], bool)},
    )


def map_found_values(params: Params, tables: Iterable[NDArray[np.int64]]) -> CandidateMap | None:
    """All the values that are found in any of several tables of counts, as candidates to decode with."""
    bodies = dict.fromkeys(each.body for table in tables for each in find_values(params, Counts(table)))
    return _map_bodies(params, list(bodies)) if bodies else None


def _map_bodies(params: Params, bodies: list[bytes]) -> CandidateMap:
    cells = (locate_bodies(bodies, params.m) + tree.BITS * np.arange(params.m)).astype(np.int32)
    return CandidateMap(tuple(map(_name, bodies)), cells, params.k, params.m)


def _name(body: bytes) -> str:
    return body.removesuffix(tree.CUT_MARK).decode() + CUT_SIGN * body.endswith(tree.CUT_MARK)


def _estimate(
    params: Params, counts: Counts, found: list[Discovery]
) -> tuple[Estimates, dict[str, float], list[str]]:
    hashed = _map_bodies(params, [each.body for each in found] or [b""])  # the checks need a column
    problem = pose_problem(params, counts, hashed, False)
    estimates = estimate_by_default(problem)
    diagnosis = diagnose(problem, estimates, np.ones(len(hashed.names), bool), DetectionRule())
    warnings = diagnosis.warnings if diagnosis.is_contradicted else []
    if not found:
        nothing = np.empty(0)
        return Estimates(*[nothing] * 7), diagnosis.figures | {"unlisted_share": 1.0}, warnings  # type: ignore[arg-type]
    drop = _allow_for_selection(np.array([each.slack for each in found]))
    low = np.minimum(estimates.ci_low, estimates.unbiased_share - drop * estimates.unbiased_std_error).clip(0)
    return (
        replace(estimates, ci_low=low, p_value=np.array([each.p_value for each in found])),
        diagnosis.figures,
        warnings,
    )


def _allow_for_selection(slack: Floats) -> Floats:
    """How many standard errors the truth may lie below a reading that had to be about this high to
    be seen.
    """
    drops = np.linspace(1.96, 5, 100)[:, None]
    tails = np.exp(special.log_ndtr(-drops) - special.log_ndtr(slack - drops))
    return np.asarray(drops[np.minimum((tails > 0.025).sum(axis=0), len(drops) - 1), 0])
