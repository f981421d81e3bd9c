"""The checks that a randomizer, or two files of its reports, can be put to."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deniable.audit import attacks
from deniable.audit.attacks import bound_epsilon
from deniable.audit.conformity import find_nonconformity, find_unstated_reports
from deniable.audit.samples import Outputs, Sample, tabulate
from deniable.audit.subjects import CAN_FORK, Subject, run_in_forks
from deniable.bulk.bits import join_reports
from deniable.files.rappor.reports import read_reports
from deniable.files.sources import Source, name_source, place_error
from deniable.files.tables.reader import read_table
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from deniable.report.formats import count_of
from deniable.survey.data.coding import choose_column

Row = dict[str, Any]
Claim = Params | Channel | float

MOST_BITS = 2**30  # runs × k, for each input
FEWEST_RUNS = 100
_SIDE_RUNS = 4000
_WINDOWS = (2, 50)
_OUTSIDE = "a value that no list has"


def _get_epsilon(claim: Claim) -> float:
    if isinstance(claim, Params):
        return claim.epsilon_one
    return claim.epsilon if isinstance(claim, Channel) else claim


def _judge(
    check: str,
    claimed: float,
    samples: Sequence[Sample],
    attack: attacks.Attack = attacks.attack_whole_report,
) -> Row:
    bound = bound_epsilon(attack, samples[0], samples[1])
    return {
        "check": check,
        "lower_bound": bound,
        "claimed": claimed,
        "broken": bound > claimed,
        "runs": len(samples[0]),
    }


def _check_pair(claim: Claim, samples: Sequence[Sample]) -> Iterator[Row]:
    claimed = _get_epsilon(claim)
    if not isinstance(claim, Channel):
        yield _judge("each bit", claimed, samples, attacks.attack_one_bit)
        yield _judge("pairs of bits", claimed, samples, attacks.attack_two_bits)
    yield _judge("whole report", claimed, samples)
    if isinstance(claim, Params):
        fault = find_nonconformity(claim, samples[0]) or find_nonconformity(claim, samples[1])
        yield {"check": "stated chances", "broken": bool(fault), "fault": fault}
    elif isinstance(claim, Channel):
        fault = find_unstated_reports(claim, samples)
        yield {"check": "stated answers", "broken": bool(fault), "fault": fault}


def check_subject(subject: Subject, runs: int, is_own: bool) -> Iterator[Row]:
    claim, draw, (first, second) = subject.claim, subject.draw, subject.inputs
    few, claimed = min(max(runs // 4, 1000), _SIDE_RUNS), _get_epsilon(claim)

    def draw_both(clients: int, reports: int) -> list[Sample]:
        tasks = [partial(draw, value, clients, reports) for value in subject.inputs]
        # Our own are known to be safe to fork, which puts a second core to work.
        return tabulate(run_in_forks(tasks) if is_own and CAN_FORK else [task() for task in tasks])

    try:
        draw(first, 1, 1), draw(second, 1, 1)  # also fills any buffer of randomness that a fork would copy
    except Exception as error:
        raise InputError(
            f"the randomizer failed on its input: {error!r}. Name two others with --input."
        ) from None
    yield from _check_pair(claim, draw_both(runs, 1))

    if subject.can_repeat and isinstance(claim, Params) and not claim.is_one_time:
        for window in _WINDOWS:
            samples = [sample.add_up(window) for sample in draw_both(max(runs // window, few // 4), window)]
            label = f"{window} reports of a client" + f" (ε∞ = {format_epsilon(claim.epsilon_infinity)})" * (
                window == _WINDOWS[-1]
            )
            yield _judge(label, claim.epsilon_after(window), samples)
    if subject.can_fork:
        known, *others = tabulate(
            run_in_forks([partial(draw, value, few, 1) for value in (first, first, second)])
        )
        yield _judge("forked processes", claimed, [sample.contrast(known) for sample in others])
    outside = None if isinstance(claim, Params) and not claim.is_basic else _OUTSIDE
    try:
        outputs = draw(outside, few, 1)
    except Exception:
        if not isinstance(claim, Params):
            return  # a survey design may refuse an answer that it does not list
        outputs = [(0, "no report")] * few
    inside = draw(first, few, 1)
    if type(inside) is not type(outputs):
        inside = [(0, "a report")] * few
    yield _judge("value outside the domain", claimed, tabulate([outputs, inside]))


def check_files(claim: Claim, files: Sequence[Source]) -> Iterator[Row]:
    if isinstance(files, str | Path) or len(files) != 2:
        raise InputError("--reports takes two files: many clients' reports of one value, and of another")
    samples, rng = tabulate([_read_file(claim, file) for file in files]), np.random.default_rng()
    for sample, file in zip(samples, files, strict=True):
        if len(sample) < FEWEST_RUNS:
            raise place_error(
                file, f"has {count_of(len(sample), 'report')}, and an audit needs at least {FEWEST_RUNS}"
            )
    shuffled = [sample[rng.permutation(len(sample))] for sample in samples]  # a file may be sorted
    return (
        {"randomizer": " and ".join(map(name_source, files)), **row} for row in _check_pair(claim, shuffled)
    )


def _read_file(claim: Claim, file: Source) -> Outputs:
    if not isinstance(claim, Params):
        table = read_table(file)
        if table.matches("irr"):
            cohorts = np.nan_to_num(table.numbers("cohort")).clip(0, 2**16 - 1).astype(int).tolist()
            return list(zip(cohorts, table.frame[table.find("irr")].astype(str), strict=True))
        return [(0, str(cell)) for cell in table.frame[choose_column(table, None)]]
    batches, rows = [], 0
    for batch in read_reports(file, claim):
        batches.append(batch)
        if (rows := rows + len(batch)) * claim.k > MOST_BITS:
            raise place_error(file, f"has more than the limit of {MOST_BITS // claim.k:,} reports")
    return join_reports(batches, claim.k)
