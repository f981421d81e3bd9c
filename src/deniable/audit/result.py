"""An audit's verdict."""

import math
from dataclasses import dataclass, field

from deniable.audit.attacks import FALSE_ALARM
from deniable.mechanisms.epsilon import format_epsilon
from deniable.report.charts import IntervalChart
from deniable.report.formats import count_of
from deniable.report.result import Presentation, Result
from deniable.report.serialization import OPTIONAL
from deniable.report.table import Column, Table

WHOLE_REPORT = "whole report"
_COLUMNS = (
    Column("randomizer", "randomizer"),
    Column("check", "check"),
    Column("ε is at least", "lower_bound", "{:.4f}".format),
    Column("claimed", "claimed", format_epsilon),
    Column("", "broken", lambda broken: "BROKEN" if broken else "holds"),
)
_AXIS = "ε: the dot is the proved lower bound, and the line runs to the claim"
_METHODS = (
    "Each randomizer was run many times on each of two inputs. An event that tells them apart was chosen "
    "on one half of the runs, and counted on the other. The logarithm of the ratio of its Clopper–Pearson "
    f"limits is a lower bound on ε, which is too high at most once in {1 / FALSE_ALARM:,.0f} checks."
)


@dataclass(frozen=True)
class Check:
    """One attack on a randomizer, or one comparison of its reports with their stated probabilities.

    Attributes:
        randomizer: The name of the function, or of the two files.
        check: What was checked, such as `whole report`.
        broken: Whether the check disproves the claim.
        lower_bound: The privacy loss ε that an attack proved, with 99.9% confidence.
        claimed: The ε that the randomizer claims against that attack.
        runs: The number of runs on each input that the attack saw.
        fault: What a comparison found to be wrong. It is empty if nothing was.
    """

    randomizer: str
    check: str
    broken: bool
    lower_bound: float | None = field(default=None, metadata=OPTIONAL)
    claimed: float | None = field(default=None, metadata=OPTIONAL)
    runs: int | None = field(default=None, metadata=OPTIONAL)
    fault: str | None = field(default=None, metadata=OPTIONAL)


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """What the attacks proved, beside what was claimed.

    Attributes:
        broken: Whether any check disproves its claim.
        checks: A row for each check of each randomizer.
    """

    broken: bool
    checks: tuple[Check, ...]

    def _list_rows(self) -> tuple[Check, ...]:
        return self.checks

    def _present(self) -> Presentation:
        checks = count_of(len(self.checks), "check")
        sentence = (
            f"The claim is broken: {sum(row.broken for row in self.checks)} of {checks} failed."
            if self.broken
            else f"No attack broke a claim in {checks}. That is evidence and not proof: an audit finds only "
            "the faults that its attacks and inputs reach."
        )
        whole = [
            (row.randomizer, row.lower_bound, row.claimed)
            for row in self.checks
            if row.check == WHOLE_REPORT and row.claimed != math.inf
        ]
        charts = []
        if whole:
            names, bounds, claims = zip(*whole, strict=True)
            charts = [IntervalChart("One whole report", names, bounds, bounds, claims, None, _AXIS, False)]
        return Presentation("Privacy audit", sentence, [Table(_COLUMNS, self.checks)], charts, _METHODS)
