"""What the counts say besides the shares: how much is unexplained, and why little may have been found."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from deniable.bulk.candidate_map import hash_candidates
from deniable.mechanisms.rappor.hashing import DIGEST_RULES
from deniable.mechanisms.rappor.params import MAX_HASHES, Params
from deniable.rappor.decoding.estimates import DetectionRule, Estimates
from deniable.rappor.decoding.least_squares import Regression
from deniable.rappor.decoding.problem import Problem, binomial_tail
from deniable.report.formats import percent
from deniable.stats.arrays import Floats

POWER = 0.8
_ALARM = 1e-6  # the chance that sound counts set off each check
_CAP = 4  # times a typical cell's distance from its cohort's mean
_MOST_REHASHED = 10**6  # candidates × cohorts


@dataclass
class Diagnosis:
    figures: dict[str, float]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_contradicted: bool = False


def count_errors_to_detect(candidates: int, alpha: float = 0.05, power: float = POWER) -> float:
    """How many standard errors a lone value must stand above zero, to be detected with that chance."""
    return float(special.ndtri(power) - special.ndtri(alpha / max(candidates, 2)))


def expect_bits(params: Params) -> float:
    """How many distinct bits a value sets, on average."""
    return params.k * (1 - (1 - 1 / params.k) ** params.h)


def diagnose(
    problem: Problem, estimates: Estimates, detected: NDArray[np.bool_], rule: DetectionRule
) -> Diagnosis:
    problem, error = problem.expecting(estimates.share), float(np.median(estimates.unbiased_std_error))
    total = (estimates.unbiased_share if problem.is_direct else estimates.share).sum()
    held, held_error = _measure_holders(problem, estimates.share)
    diagnosis = Diagnosis(
        {
            "unlisted_share": min(max(1 - float(total), 0.0), 1.0),
            "unlisted_std_error": float(np.linalg.norm(estimates.unbiased_std_error)),
            "no_value_share": 1 - held,
            "no_value_std_error": held_error,
            "smallest_detectable_share": count_errors_to_detect(len(detected), rule.alpha) * error,
        }
    )
    if cause := _find_contradiction(problem, held, held_error):
        diagnosis.is_contradicted = True
        diagnosis.warnings.append(
            f"The counts contradict the parameters: {cause}. Check that p, q, f and h are those that the "
            "clients used, and that no report was altered."
        )
    elif not problem.is_direct:
        _explain_residual(diagnosis, problem, estimates, detected)
    if not problem.params.is_yes_no:
        diagnosis.notes[:0] = _describe(diagnosis.figures, problem.counts.total)
    return diagnosis


def _describe(figures: dict[str, float], reports: int) -> list[str]:
    smallest, unlisted = figures["smallest_detectable_share"], figures["unlisted_share"]
    if smallest < 1:
        reach = (
            f"With {reports:,} reports and this list, a value needs a share of about {percent(smallest)} to "
            f"be detected {POWER:.0%} of the time. Rarer ones may be there unseen."
        )
    else:
        reach = f"{reports:,} reports are too few to detect even a value that everyone holds."
    give_or_take = percent(min(2 * figures["unlisted_std_error"], 1))
    return [reach, f"The candidates leave {percent(unlisted)} unexplained, give or take {give_or_take}."]


def _measure_holders(problem: Problem, shares: Floats) -> tuple[float, float]:
    """The share of clients who reported any value, from how many bits are set, and its standard error."""
    params, parts = problem.params, problem.counts.reports / problem.counts.total
    variance = float(parts**2 @ problem.variances.sum(axis=1))
    if problem.is_direct:
        return float(parts @ problem.rates.sum(axis=1)), variance**0.5
    bits = expect_bits(params)
    unexplained = float(parts @ (problem.rates - problem.predict(shares)).sum(axis=1)) / bits
    # Where two of an unlisted value's hashes meet, it sets a bit less.
    variance += float(parts @ parts) * (params.h - bits) * unexplained**2
    return float(shares.sum()) + unexplained, variance**0.5 / bits


def _find_contradiction(problem: Problem, held: float, held_error: float) -> str:
    params, counts = problem.params, problem.counts
    reach = -special.ndtri(_ALARM) * held_error
    if not -reach <= held <= 1 + reach:
        return f"so many bits are set that {percent(held)} of clients would have to hold a value"
    low, high = sorted(map(float, (params.p_star, params.q_star)))
    ones, sizes = counts.ones.astype(float), counts.reports[:, None]
    too_few, too_many = binomial_tail(sizes - ones, sizes, 1 - low), binomial_tail(ones, sizes, high)
    if beyond := int((np.minimum(too_few, too_many) < _ALARM / ones.size).sum()):
        return f"{beyond:,} of the bit counts lie outside what any population could give"
    return ""


def _explain_residual(
    diagnosis: Diagnosis, problem: Problem, estimates: Estimates, detected: NDArray[np.bool_]
) -> None:
    params, regression = problem.params, Regression(problem, 1 / problem.variances)
    if problem.is_crowded:
        diagnosis.warnings.append(
            f"{len(detected):,} candidates are too many to tell apart with k = {params.k} and m = "
            f"{params.m}, so only the most common can be found. Shorten the list, or collect with more "
            "cohorts."
        )
    elif not problem.has_wide_columns:
        diagnosis.warnings.append(
            "With so few cohorts and hashes, a value that is not on the list can pass for one that is, or "
            "add to its share. The intervals hold only if the list is complete."
        )
    left = regression.target - regression.predict(estimates.share)
    unexplained, whole = (float((x**2).sum()) - regression.cells for x in (left, regression.target))
    # Shrunk shares leave a little over even when the list is complete.
    if problem.is_crowded or unexplained < special.chdtri(regression.cells, _ALARM) - 0.95 * regression.cells:
        return
    if unexplained > whole / 2 and (other := _find_better_hash(problem, regression)):
        diagnosis.is_contradicted = True
        diagnosis.warnings.append(f"The counts contradict the hash: the candidates fit far better {other}.")
        return
    largest = float(np.median((left / regression.roots).max(axis=1)))
    stands_out = np.median(left.max(axis=1)) > -special.ndtri(0.01 / params.k)
    size = f" The most common of them has roughly {percent(largest)}." if stands_out else ""
    diagnosis.warnings.append(
        f"The list misses common values: the counts hold a pattern that no candidate explains.{size} "
        "Add candidates, spelt exactly as clients report them."
    )


def _find_better_hash(problem: Problem, regression: Regression) -> str:
    """How the clients seem to have hashed, if it is not how the candidates were."""
    params, names = (
        problem.params,
        [group[0] for group in problem.groups][: _MOST_REHASHED // problem.params.m],
    )
    order = np.arange(problem.rates.size).reshape(problem.rates.shape)[:, ::-1].ravel()
    trials = {
        "with each report's bits in reverse order. A report is written bit k − 1 first": problem.matrix[order]
    }
    for mode in DIGEST_RULES:
        if params.h <= MAX_HASHES[mode] and (mode != "md5" or params.k <= 256):
            other = Params(params.k, params.h, params.m, params.p, params.q, params.f, mode)
            matrix = hash_candidates(names, other).build_matrix()[problem.cells]
            trials[f"with hash {mode}. Name it in the params file's hash column, and make any map anew"] = (
                matrix
            )

    # Capped, so that a few cells shared with a common unlisted value cannot pass for a fit.
    target = regression.centre(regression.target.clip(max=_CAP * max(np.median(abs(regression.target)), 1)))

    def best_score(trial: Regression) -> float:
        return float((trial.score(target) / np.sqrt(trial.norms)).max())

    scores = {
        how: best_score(Regression(replace(problem, matrix=matrix), regression.roots**2))
        for how, matrix in trials.items()
    }
    how = max(scores, key=scores.__getitem__)
    luck = -special.ndtri(_ALARM / len(names)) * np.sqrt((target**2).sum() / regression.cells)
    return how if scores[how] > max(1.5 * best_score(regression), luck) else ""
