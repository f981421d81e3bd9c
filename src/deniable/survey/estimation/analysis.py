"""Every row of an estimate's tables: for each item, each subgroup and each arm."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deniable.files.tables.cells import quote
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes
from deniable.survey.data.combinations import number_combinations
from deniable.survey.data.responses import split_rows
from deniable.survey.designs.base import Design
from deniable.survey.estimation.rows import (
    CorrectedShare,
    DesignParameter,
    Difference,
    EqualityTest,
    Estimate,
    Part,
    WhatIf,
)
from deniable.survey.estimation.statistic import Statistic, combine, estimate_total
from deniable.survey.estimation.study import Finding, Study

MAX_SUBGROUP_ESTIMATES = 2000  # subgroups × categories
_CARELESS_SHARES = (0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user wants to know."""

    level: float
    null: float | None
    totals: bool
    what_if: bool
    population: int | None  # only where the weights need not add up to it


@dataclass
class Tables:
    """The rows so far, and what is needed to judge them."""

    estimates: list[Estimate] = field(default_factory=list)
    overall: list[Estimate] = field(default_factory=list)
    direct: list[Estimate] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    contrasts: list[Difference] = field(default_factory=list)
    parameters: list[DesignParameter] = field(default_factory=list)
    tests: list[EqualityTest] = field(default_factory=list)
    fits: list[EqualityTest] = field(default_factory=list)
    what_if: list[WhatIf] = field(default_factory=list)
    statistics: list[tuple[Estimate | DesignParameter, Statistic]] = field(default_factory=list)
    n: int = 0
    missing: int = 0
    weightless: int = 0
    ungrouped: int = 0


class Analysis:
    """Adds one item's rows to the tables."""

    def __init__(self, study: Study, request: Request, tables: Tables, item: str | None) -> None:
        self.study, self.request, self.tables = study, request, tables
        self.whole = Part(item=item)
        responses = study.responses
        self.design: Design = responses.design
        is_placed = study.sampling.weights > 0
        self.members = np.flatnonzero(is_placed)
        self.is_used = is_placed & ~responses.is_blank
        self.is_direct = responses.is_direct
        self.has_arms = len(self._split_arms(self.members)) > 1
        tables.missing += study.count(np.flatnonzero(responses.is_blank))
        tables.weightless += study.count(np.flatnonzero(~is_placed & ~responses.is_blank))

    def run(self) -> None:
        study, tables = self.study, self.tables
        if not (arms := self._split_arms(self.members)):
            raise InputError("there are no answers: the column is blank in every row used")
        if not study.factors:
            findings = self._add_domain(self.whole, self.members)
        else:
            findings = {arm: study.estimate(rows, self.members) for arm, rows in arms}
            for arm, finding in findings.items():
                tables.overall += self._describe(self._in_arm(self.whole, arm), finding, self.members)
        for arm, finding in findings.items():
            part = self._in_arm(self.whole, arm)
            tables.n += study.count(finding.rows)
            self._add_fit(part, finding)
            if not finding.others and (self.request.what_if or part == Part()):
                self._add_what_if(part, finding)
        if study.factors:
            self._add_subgroups()

    def _split_arms(self, members: Codes) -> list[tuple[int, Codes]]:
        rows = members[(self.is_used & ~self.is_direct)[members]]
        return split_rows(rows, self.study.responses.arm_codes[rows])

    def _in_arm(self, part: Part, arm: int) -> Part:
        return replace(part, arm=self.study.responses.arms[arm]) if self.has_arms else part

    def _add_domain(self, domain: Part, members: Codes) -> dict[int, Finding]:
        """Each randomized arm's finding among these people, set against the direct arm's."""
        study, tables = self.study, self.tables
        findings = {arm: study.estimate(rows, members) for arm, rows in self._split_arms(members)}
        for arm, finding in findings.items():
            part = self._in_arm(domain, arm)
            tables.estimates += self._describe(part, finding, members)
            for name, label, statistic in finding.others:
                row = DesignParameter(**vars(part), name=name, label=label, **self._measure(statistic))
                tables.parameters.append(row)
                tables.statistics.append((row, statistic))
        if len(asked := members[(self.is_used & self.is_direct)[members]]):
            direct = study.estimate(asked, members)
            tables.direct += self._describe(domain, direct, members)
            # Each arm lacks the other's people, so their difference gains nothing from a small population.
            is_finite = study.sampling.is_finite
            base = study.estimate(asked) if is_finite else direct
            for arm, finding in findings.items():
                own = study.estimate(finding.rows) if is_finite else finding
                tables.differences += self._subtract(self._in_arm(domain, arm), own, base)
        return findings

    def _add_subgroups(self) -> None:
        domains = self._list_subgroups()
        responses = self.study.responses
        # Where the subgroups are themselves the techniques, the direct one is a subgroup like the others.
        is_mixed = (len(set(self.is_direct[rows[self.is_used[rows]]].tolist())) > 1 for _, rows in domains)
        if self.is_direct.any() and len(responses.arms) == 1 and not any(is_mixed):
            self.is_direct = np.zeros_like(self.is_direct)
        arms: dict[int, list[tuple[Part, Finding]]] = {}
        for domain, members in domains:
            try:
                for arm, finding in self._add_domain(domain, members).items():
                    arms.setdefault(arm, []).append((self._in_arm(domain, arm), finding))
            except InputError as error:
                raise InputError(f"subgroup {quote(domain.group)}: {error}") from None
        if not arms:
            names = " and ".join(quote(factor.name) for factor in self.study.factors)
            raise InputError(f"no answer has a value in {names}, so there are no subgroups")
        for arm, found in sorted(arms.items()):
            if len(found) > 1:
                part = self._in_arm(self.whole, arm)
                self.tables.tests.append(_compare(self.study, part, [finding for _, finding in found]))
            if len(found) == 2:
                (first, before), (second, after) = found
                self.tables.contrasts += self._subtract(second, after, before, first.group)

    def _list_subgroups(self) -> list[tuple[Part, Codes]]:
        factors = self.study.factors
        is_grouped = np.all([factor.codes >= 0 for factor in factors], axis=0)
        self.tables.ungrouped += self.study.count(np.flatnonzero(self.is_used & ~is_grouped))
        rows = self.members[is_grouped[self.members]]
        codes, examples = number_combinations((factor.codes[rows] for factor in factors), len(rows))
        if len(examples) * len(self.design.values) > MAX_SUBGROUP_ESTIMATES:
            names = " and ".join(quote(factor.name) for factor in factors)
            raise InputError(
                f"{names}: {len(examples):,} subgroups are too many, as the limit is "
                f"{MAX_SUBGROUP_ESTIMATES // len(self.design.values):,}. Put the values in bands first."
            )
        domains = []
        for _, members in split_rows(rows, codes):
            levels = {factor.name: factor.levels[factor.codes[members[0]]] for factor in factors}
            group = ", ".join(levels.values())
            domains.append(
                (replace(self.whole, group=group, levels=levels if len(levels) > 1 else None), members)
            )
        return domains

    def _add_fit(self, part: Part, finding: Finding) -> None:
        """Two groups that each give an estimate must agree."""
        study = self.study
        halves = split_rows(finding.rows, study.responses.groups[finding.rows])
        if len(halves) > 1 and not any(design.solutions for design in study.list_designs(finding.rows)):
            plain = replace(study, responses=replace(study.responses, anchor=None))
            self.tables.fits.append(_compare(plain, part, [plain.estimate(rows) for _, rows in halves]))

    def _add_what_if(self, part: Part, finding: Finding) -> None:
        if (scores := self.study.average_scores(finding.rows)) is None:
            return
        for careless in _CARELESS_SHARES:
            shifts = -np.array([scores.mean(), scores[0]]) * careless / (1 - careless)
            shares = (combine(finding.statistics, [1 / (1 - careless)], shift) for shift in shifts)
            at_random, always_no = (CorrectedShare(**self._measure(share, "share")) for share in shares)
            row = WhatIf(**vars(part), careless=careless, at_random=at_random, always_no=always_no)
            self.tables.what_if.append(row)

    def _measure(self, statistic: Statistic, key: str = "estimate", prefix: str = "") -> dict[str, Any]:
        low, high = statistic.interval(self.request.level)
        errors = {"std_error": statistic.std_error, "ci_low": low, "ci_high": high}
        return {key: statistic.value} | {prefix + name: x for name, x in errors.items()}

    def _describe(self, part: Part, finding: Finding, members: Codes) -> list[Estimate]:
        request, rows, n = self.request, [], self.study.count(finding.rows)
        bounded = _bound([statistic.value for statistic in finding.statistics])
        for value, statistic, nearest in zip(self.design.values, finding.statistics, bounded, strict=True):
            if self.design.is_numeric:
                found = self._measure(statistic, "mean")
            else:
                found = self._measure(statistic, "share") | {"bounded_share": nearest}
            if request.null is not None:
                found["p_value"] = statistic.test(request.null)
            if request.totals:
                found |= self._measure(estimate_total(statistic, members), "total", "total_")
                if request.population is not None and part.group is None:
                    found["total_over_population"] = found["total"] / request.population
            rows.append(Estimate(**vars(part), value=value, n=n, **found))
            self.tables.statistics.append((rows[-1], statistic))
        return rows

    def _subtract(
        self, part: Part, one: Finding, other: Finding, against: str | None = None
    ) -> list[Difference]:
        gaps = (combine(pair, [1, -1]) for pair in zip(one.statistics, other.statistics, strict=True))
        return [
            Difference(**vars(part), value=value, against=against, p_value=gap.test(), **self._measure(gap))
            for value, gap in zip(self.design.values, gaps, strict=True)
        ]


def _compare(study: Study, part: Part, findings: Sequence[Finding]) -> EqualityTest:
    statistic, df, p_value = study.compare(findings)
    return EqualityTest(**vars(part), statistic=statistic, df=df, p_value=p_value)


def _bound(shares: list[float]) -> list[float]:
    """The nearest shares that are possible: none below 0, and with the others adding up to 1."""
    excess = (np.cumsum(sorted(shares, reverse=True)) - 1) / np.arange(1, len(shares) + 1)
    shift = float(excess.max()) if len(shares) > 1 else 0.0
    return [min(max(share - shift, 0.0), 1.0) for share in shares]
