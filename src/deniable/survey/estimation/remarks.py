"""What is said beside an estimate: its warnings, its notes and its methods paragraph."""

import math
from collections.abc import Sequence

from deniable.files.tables.cells import list_values
from deniable.mechanisms.arguments import argument
from deniable.report import formats
from deniable.report.result import Caveat
from deniable.survey.data.sampling import SampleColumns
from deniable.survey.designs.base import explain_same
from deniable.survey.estimation.analysis import Tables
from deniable.survey.estimation.rows import DesignParameter, Estimate
from deniable.survey.estimation.statistic import Statistic
from deniable.survey.estimation.study import CAREFUL, UNCORRECTED, Study, is_binary

_FEW_NUMBERS = 100
_FALSE_ALARM = 0.05  # for each kind of warning, however many rows there are


def warn(tables: Tables, level: float, is_numeric: bool) -> list[Caveat]:
    warnings = [*(_doubt_means(tables) if is_numeric else _doubt_shares(tables, level))]
    for fit in tables.fits:
        if fit.p_value < _FALSE_ALARM / len(tables.fits):
            text = (
                f"The two groups{f' of {fit.place}' if fit.place else ''} disagree "
                f"({formats.state_p(fit.p_value)}), so the design does not fit: some respondents preferred "
                "one option, whatever the instructions."
            )
            warnings.append(Caveat("groups-disagree", text))
    lone = [
        row.place or "the sample"
        for row, statistic in tables.statistics
        if isinstance(row, Estimate) and math.isnan(row.std_error) and not math.isnan(row.estimate)
        if statistic.sampling.clusters is not None
    ]
    if lone:
        text = (
            f"The answers for {list_values(dict.fromkeys(lone), 5)} come from a single cluster, which cannot "
            "show how much clusters vary. There is no standard error for them, and no test is possible."
        )
        warnings.append(Caveat("single-cluster", text))
    elif any(math.isnan(test.p_value) for test in tables.tests):
        text = "No test of the subgroups is possible: one has too few answers, or there are too few clusters."
        warnings.append(Caveat("no-test", text))
    return list(dict.fromkeys(warnings))


def _doubt_shares(tables: Tables, level: float) -> list[Caveat]:
    def find_outside(pairs: Sequence[tuple[Estimate | DesignParameter, Statistic]]) -> list[str]:
        strict = max(level, 1 - _FALSE_ALARM / max(len(pairs), 1))
        intervals = ((row, x.interval(strict)) for row, x in pairs if not 0 <= x.value <= 1)
        return [_name(row) for row, (low, high) in intervals if high < 0 or low > 1]

    others = [(row, x) for row, x in tables.statistics if isinstance(row, DesignParameter)]
    cares = [(row, x) for row, x in others if row.name == CAREFUL]
    warnings = []
    if outside := find_outside([(row, x) for row, x in tables.statistics if isinstance(row, Estimate)]):
        text = (
            f"The data contradict the design: the whole interval for {outside[0]} lies outside 0% to 100%. "
            "The design may be the wrong one, the labels swapped, or people may not have followed the "
            "instructions."
        )
        warnings.append(Caveat("contradicts-design", text))
    if find_outside(cares):
        text = (
            "The anchor contradicts the design: no share of careful answers could give it. Check "
            f"{argument('anchor_rate')}, and which option means the same."
        )
        warnings.append(Caveat("anchor-contradicts-design", text))
    if unsure := [row.place for row, _ in cares if row.ci_low <= 0 <= row.ci_high]:
        about = f" about {list_values(unsure, 5)}" if all(unsure) else ""
        text = f"The anchor cannot rule out that everyone answered at random, so nothing is known{about}."
        warnings.append(Caveat("anchor-uninformative", text))
    for name in find_outside([(row, x) for row, x in others if row.name not in (CAREFUL, UNCORRECTED)]):
        text = f'The interval for "{name}" lies outside 0% to 100%, so the model does not fit.'
        warnings.append(Caveat("parameter-out-of-range", text))
    return warnings


def _name(row: Estimate | DesignParameter) -> str:
    return ", ".join(filter(None, (row.place, row.value if isinstance(row, Estimate) else row.label)))


def _doubt_means(tables: Tables) -> list[Caveat]:
    if any(_is_too_skewed(x) for row, x in tables.statistics if isinstance(row, Estimate)):
        text = "The numbers are too skewed for so few answers, so the interval for a mean may be too narrow."
        return [Caveat("too-skewed", text)]
    if min(row.n for row in tables.estimates) < _FEW_NUMBERS:
        text = (
            f"With under {_FEW_NUMBERS} answers, rare large numbers may be missing from the sample, and the "
            "interval for a mean is then too narrow."
        )
        return [Caveat("few-numbers", text)]
    return []


def _is_too_skewed(mean: Statistic) -> bool:
    """Cochran's rule asks for n above 25 × skewness². Short of that, an interval is this lopsided."""
    return abs(sum(mean.interval(0.95)) - 2 * mean.value) > 0.58 * mean.std_error


def explain(tables: Tables, studies: Sequence[Study], sample: SampleColumns, is_counted: bool) -> list[str]:
    notes, first = [], studies[0]
    if tables.weightless:
        notes.append(f"Left out {formats.count_of(tables.weightless, 'answer')} with a weight of zero.")
    if tables.ungrouped:
        names = " or ".join(repr(factor.name) for factor in first.factors)
        notes.append(
            f"In no subgroup: {formats.count_of(tables.ungrouped, 'answer')} with nothing in {names}."
        )
    if tables.missing and is_counted:
        notes.append(f"{formats.count_of(tables.missing, 'person', 'people')} skipped this question.")
    elif tables.missing and len(studies) == 1:
        notes.append(f"Left out {formats.count_of(tables.missing, 'row')} with no answer.")
    elif tables.missing:
        notes.append(f"Left out {formats.count_of(tables.missing, 'blank answer')}, item by item.")
    if any(row.share is not None and abs(row.share - 0.5) > 0.5 + 1e-9 for row in tables.estimates):
        notes.append(
            "Removing the noise can put an estimate outside 0% to 100%. It is shown as it is, since clipping "
            'would bias it. "Bounded" is the nearest possible share.'
        )
    notes += explain_same(design for study in studies for design in study.responses.designs)
    if not tables.direct and any(
        study.responses.is_direct[~study.responses.is_blank].any() for study in studies
    ):
        notes.append(
            '"Everyone" leaves out those who were asked directly. For each difference from direct '
            f"questioning, name the column of techniques with {argument('arm')}."
        )
    if len(tables.fits) == 1 and (p := tables.fits[0].p_value) >= _FALSE_ALARM:
        notes.append(f"The two groups agree, as the design requires ({formats.state_p(p)}).")
    if sample.population is not None and sample.weights is not None:
        notes.append(f"The weights were scaled to add up to the population, {sample.population:,}.")
    if sample.population is not None and sample.cluster is not None:
        notes.append(f"The population of {sample.population:,} is taken to count rows, not clusters.")
    return notes


def describe_methods(
    tables: Tables, studies: Sequence[Study], spec: str, epsilon: float, level: float
) -> str:
    sampling, responses = studies[0].sampling, studies[0].responses
    if responses.design.is_numeric:
        interval = "Student's, widened for skew"
    elif responses.design.solutions:
        interval = "combined from each group's Clopper–Pearson interval (Zou and Donner 2008)"
    elif (
        sampling.is_complex
        or sampling.is_finite
        or not all(is_binary(x.responses.randomized) for x in studies)
    ):
        interval = "Clopper and Pearson's at the effective sample size (Korn and Graubard 1998)"
    else:
        interval = "exact (Clopper–Pearson), mapped from the rate of reported answers"
    if all(design.is_direct for design in responses.randomized):
        steps = [
            f"{tables.n:,} answers were given directly, and were not protected.",
            f"The {100 * level:g}% intervals are {interval}.",
        ]
    else:
        steps = [
            f"{tables.n:,} answers were randomized ({spec}; ε {formats.state_epsilon(epsilon)}).",
            f"Estimates are unbiased for the known noise, and {100 * level:g}% intervals are {interval}.",
        ]
    if len(responses.randomized) > 1:
        steps.append("Each answer was scored by the design under which it was given.")
    if sampling.is_complex:
        steps.append(
            f"Standard errors are design-based (linearized), with {studies[0].df:,} degrees of freedom."
        )
    if sampling.is_finite:
        steps.append(
            "Variances have a finite-population factor, which does not reduce the noise of randomizing."
        )
    if responses.anchor is not None:
        steps.append(
            "An anchor question corrected for random answering, with Fieller's interval for the ratio."
        )
    if tables.differences:
        steps.append(
            "Intervals for differences from direct questioning were combined from each arm's (Zou and Donner "
            "2008). Their p-values invert those intervals, and are not adjusted for multiple tests."
        )
    if tables.tests:
        steps.append("Subgroups were compared by Pearson's test on the reports, or else by Wald's.")
    return " ".join(steps)
