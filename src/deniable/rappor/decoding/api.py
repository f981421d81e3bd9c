"""Which candidates the clients hold, and in what shares."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from deniable.bulk.candidate_map import CandidateMap
from deniable.bulk.counts import Counts
from deniable.files.output import refuse_overwrite
from deniable.files.rappor.results import FILE_NAMES
from deniable.files.sources import Source
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.default import estimate_by_default
from deniable.rappor.decoding.diagnosis import diagnose
from deniable.rappor.decoding.direct import estimate_directly
from deniable.rappor.decoding.estimates import DetectionRule, Estimates
from deniable.rappor.decoding.paper import estimate_as_paper
from deniable.rappor.decoding.problem import Problem, pose_problem
from deniable.rappor.decoding.result import build_result, state_finding
from deniable.rappor.inputs import (
    CandidatesInput,
    CountsInput,
    ParamsInput,
    load_candidates,
    load_counts,
    load_map,
    load_params,
)
from deniable.report.formats import count_of
from deniable.report.result import DISTRUST
from deniable.report.untyped import Result

METHODS = ("default", "paper")

_METHODS_PARAGRAPH = (
    "{reports} were randomized by RAPPOR (Erlingsson, Pihur and Korolova 2014; {params}), each by a "
    "different client. {how} Values were detected at {rule}."
)
_HOW = {
    "direct": "Each value has its own bit, so shares are debiased bit rates, with exact binomial intervals.",
    "paper": "Candidates were selected by non-negative LASSO, and their shares estimated by least squares.",
    "default": "Shares are empirical Bayes posterior means, with 95% posterior intervals, from message "
    "passing on the debiased bit rates. The noise level was taken from the residual, and p-values were "
    "checked against randomly hashed decoys.",
}


def decode(
    params: ParamsInput,
    counts: CountsInput | None = None,
    *,
    reports: Any = None,
    candidates: CandidatesInput | None = None,
    map: CandidateMap | Source | None = None,
    method: str = "default",
    correction: str = "FDR",
    alpha: float = 0.05,
    adjust_counts_hack: bool = False,
    output_dir: Source | None = None,
) -> Result:
    """Estimate each candidate's share from `counts` or `reports`, which must come from different clients.

    Name the values with `candidates` or a `map`; yes/no (k = 1) and listed values need neither.
    `correction` ("FDR" or "Bonferroni") and `alpha` decide what is detected. Intervals are always 95%.
    With `adjust_counts_hack`, row r of a counts file is added to cohort r mod m.
    `output_dir` receives google/rappor's results.csv, metrics.json and residual.png.
    """
    start = time.perf_counter()
    if (method := str(method).lower()) not in METHODS:
        raise InputError(f"the method must be {' or '.join(METHODS)}, not {method!r}")
    rule = DetectionRule(correction, alpha, is_adaptive=method == "default")
    if output_dir is not None:
        _protect_inputs(output_dir, params, counts, reports, candidates, map)
    names = None if candidates is None else load_candidates(candidates)
    loaded = load_params(params, names)
    candidate_map = load_map(
        loaded,
        None if loaded.values and names and map is None and _is_same_list(loaded, names) else names,
        map,
    )
    if not candidate_map.names:
        raise InputError("there are no candidates to look for")
    summed, doubts = gather_counts(loaded, counts, reports, adjust_counts_hack)
    problem = pose_problem(loaded, summed, candidate_map, is_given_map=map is not None)
    if loaded.is_yes_no:
        problem = replace(problem, groups=(("yes",),))

    estimates = _estimate(problem, method)
    detected = rule.detect(estimates.p_value)
    diagnosis = diagnose(problem, estimates, detected, rule)
    result = build_result(
        loaded,
        summed.total,
        problem.groups,
        estimates,
        detected,
        title=f"{loaded.variant}: {count_of(summed.total, 'report')} ({loaded})",
        sentence=DISTRUST * (diagnosis.is_contradicted or bool(doubts))
        + state_finding(problem.groups, estimates, detected, rule),
        methods=_METHODS_PARAGRAPH.format(
            reports=count_of(summed.total, "report"),
            params=loaded,
            how=_HOW["direct" if problem.is_direct else method],
            rule=rule,
        ),
        data={"method": method, **diagnosis.figures},
        notes=diagnosis.notes,
        warnings=[*doubts, *diagnosis.warnings],
    )
    if output_dir is not None:
        from deniable.rappor.decoding.export import export_results

        export_results(output_dir, problem, estimates, detected, time.perf_counter() - start)
    return result


def _is_same_list(params: Params, names: Sequence[str]) -> bool:
    """Whether the names are Basic RAPPOR's values, blank lines aside."""
    return params.values == tuple(filter(None, names))


def _protect_inputs(folder: Source, *inputs: object) -> None:
    given = [x for item in inputs for x in (item if isinstance(item, list | tuple) else [item])]
    paths = [x for x in given if isinstance(x, str | os.PathLike)]
    for name in FILE_NAMES:
        refuse_overwrite(Path(folder, name), *paths)


def gather_counts(
    params: Params, counts: CountsInput | None, reports: Any, fold_cohorts: bool = False
) -> tuple[Counts, list[str]]:
    if (counts is None) == (reports is None):
        raise InputError("give either counts (--counts) or reports (--reports)")
    if counts is None:
        from deniable.rappor.summation import sum_reports

        counts = sum_reports(reports, params)
    summed, doubts = load_counts(counts, params, fold_cohorts)
    if not summed.total:
        raise InputError("there are no reports to decode: every cohort is empty")
    return summed, doubts


def _estimate(problem: Problem, method: str) -> Estimates:
    if problem.is_direct:
        return estimate_directly(problem)
    return estimate_as_paper(problem) if method == "paper" else estimate_by_default(problem)
