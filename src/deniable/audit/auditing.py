"""What is to be audited, and the verdict."""

import math
import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from deniable.audit.attacks import FALSE_ALARM
from deniable.audit.checks import FEWEST_RUNS, MOST_BITS, Claim, Row, check_files, check_subject
from deniable.audit.subjects import CAN_FORK, Randomizer, Subject, call_each, choose_inputs, list_own_subjects
from deniable.files.sources import Source
from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_whole, parse_within
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_params
from deniable.report.charts import IntervalChart
from deniable.report.formats import count_of
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.survey.designs.specs import Categories, DesignSpec, load_channel

USUAL_RUNS, QUICK_RUNS = 400_000, 20_000
_COLUMNS = (
    Column("randomizer", "randomizer"),
    Column("check", "check"),
    Column("ε is at least", "lower_bound", "{:.4f}".format),
    Column("claimed", "claimed", format_epsilon),
    Column("", "broken", lambda broken: "BROKEN" if broken else "holds"),
)
_METHODS = (
    "Each randomizer was run many times on each of two inputs. An event that tells them apart was chosen "
    "on one half of the runs, and counted on the other. The logarithm of the ratio of its Clopper–Pearson "
    f"limits is a lower bound on ε, which is too high at most once in {1 / FALSE_ALARM:,.0f} checks."
)


def audit(
    randomizer: Randomizer | str | None = None,
    *,
    client: Callable[[], Randomizer] | str | None = None,
    reports: Sequence[Source] | None = None,
    params: ParamsInput | None = None,
    candidates: CandidatesInput | None = None,
    design: DesignSpec | None = None,
    categories: Categories = None,
    epsilon: Number | None = None,
    inputs: Sequence[object] | None = None,
    runs: Number | None = None,
    quick: bool = False,
    fork: bool = True,
    progress: Callable[[int], None] | None = None,
) -> Result:
    """Attack a randomizer, and set the loss that the attacks prove beside the claim. See `broken`.

    `randomizer(value)` returns a new client's report. `client()` returns one client's randomizer, so that
    repeated reports are checked too. Either may be named, as "module:function". `reports` are two files, made
    from one input each. The claim is that of `params`, of `design`, or `epsilon`. With none of these, the
    library's own randomizers are audited.
    """
    given = [x for x in (randomizer, client, reports) if x is not None]
    claims = [x for x in (params, design, epsilon) if x is not None]
    if len(given) > 1 or len(claims) != len(given):
        raise InputError(
            "give one of --randomizer, --client and --reports, with one of --params, --design and --epsilon"
        )
    if not given:
        subjects, widest = list_own_subjects(), 128
    else:
        claim: Claim
        if epsilon is not None:
            claim = parse_within(epsilon, "epsilon", 0, 1000)
        else:
            claim = (
                load_channel(design or "", categories) if params is None else load_params(params, candidates)
            )
        if reports is not None:
            return _present(list(check_files(claim, reports)))
        if inputs is not None and len(inputs) != 2:
            raise InputError("give --input twice: the two values to tell apart")
        function = _resolve(given[0])
        draw = partial(call_each, function if client else lambda: function)
        name = getattr(function, "__name__", "yours")
        subjects = [
            Subject(name, claim, draw, inputs or choose_inputs(claim), bool(client), fork and CAN_FORK)
        ]
        widest = claim.k if isinstance(claim, Params) else 128
    most = MOST_BITS // max(widest, 128)
    usual = min(QUICK_RUNS if quick else USUAL_RUNS, most)
    count = parse_whole(usual if runs is None else runs, "runs", FEWEST_RUNS, most)

    rows = []
    for subject in subjects:
        for row in check_subject(
            subject, max(int(count * subject.weight), min(count, QUICK_RUNS // 4)), not given
        ):
            rows.append({"randomizer": subject.name, **row})
            if progress:
                progress(1)
    return _present(rows)


def _resolve(given: Any) -> Any:
    if callable(given):
        return given
    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(str(given))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{given} cannot be loaded ({error}). Name a function as module:function.") from None
    if not callable(found):
        raise InputError(f"{given} is not a function. Name one as module:function.")
    return found


def _present(rows: list[Row]) -> Result:
    broken = [row for row in rows if row["broken"]]
    sentence = (
        f"No attack broke a claim in {count_of(len(rows), 'check')}. That is evidence and not proof: an "
        "audit finds only the faults that its attacks and inputs reach."
    )
    if broken:
        sentence = f"The claim is broken: {len(broken)} of {count_of(len(rows), 'check')} failed."
    whole = [row for row in rows if row["check"] == "whole report" and math.isfinite(row["claimed"])]
    names, bounds, claims = ([row[key] for row in whole] for key in ("randomizer", "lower_bound", "claimed"))
    axis = "ε: the dot is proved, and the line runs to the claim"
    return Result(
        title="Privacy audit",
        sentence=sentence,
        data={"broken": bool(broken), "checks": rows},
        rows_key="checks",
        tables=[Table(_COLUMNS, rows)],
        charts=[IntervalChart("One whole report", names, bounds, bounds, claims, axis=axis, percent=False)]
        if whole
        else [],
        warnings=[f"{row['randomizer']}: {row['fault']}." for row in broken if "fault" in row],
        methods=_METHODS,
    )
