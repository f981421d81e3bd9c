"""What each row reported, in which group, and whether it was asked directly."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deniable.files.tables.cells import list_values, quote
from deniable.files.tables.reader import DataTable
from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import parse_whole
from deniable.stats.arrays import Codes, Floats, Mask
from deniable.survey.data.coding import (
    Given,
    as_labels,
    choose_column,
    code_answers,
    code_numbers,
    code_yes_no,
)
from deniable.survey.designs.families import Design, Scrambled, TwoAnswers, TwoGroup

MAX_COUNT = 10**13

Count = str | Mapping[str, int]  # "4/8", "300,180,120", or each report's count by name


@dataclass(frozen=True)
class Layout:
    """What the user said about the columns and their values."""

    columns: Sequence[str] = ()
    yes: Given = None
    no: Given = None
    valid: Given = None
    group: str | None = None
    groups: Given = None
    arm: str | None = None
    direct: Given = None
    direct_column: str | None = None
    direct_yes: Given = None

    @property
    def names(self) -> list[str]:
        return [
            name for name in (*self.columns, self.group, self.arm, self.direct_column) if name is not None
        ]


@dataclass(frozen=True, eq=False)
class Responses:
    """A report is a number, or a place among the design's reports (if direct, truths). NaN is blank."""

    reports: Floats
    groups: Codes  # 0, or 1 in the second group of a two-group design
    is_direct: Mask

    @property
    def is_blank(self) -> Mask:
        return np.isnan(self.reports)


def is_numeric(design: Design) -> bool:
    return isinstance(design, Scrambled) or (isinstance(design, TwoGroup) and design.numeric)


def list_truths(design: Design) -> tuple[str, ...]:
    return design.truths if isinstance(design, Channel) else NO_YES


def read_responses(table: DataTable, design: Design, layout: Layout) -> Responses:
    is_direct = _find_direct_rows(table, layout)
    asked = table.keep(~is_direct)
    if not len(asked):
        raise table.error("every row is in the direct arm, so no answer was randomized")
    columns = [table.find(name) for name in layout.columns] or [choose_column(table, None)]
    reports, groups = np.full(len(table), np.nan), np.zeros(len(table), np.int64)
    reports[~is_direct], groups[~is_direct] = _read_randomized(asked, design, layout, columns)

    if layout.direct_column is not None:
        answers = _read_direct(table, design, layout, layout.direct_column)
        if layout.direct is None:
            _refuse_two_answers(table, [reports, answers], [columns[0], layout.direct_column])
            is_direct = ~np.isnan(answers)
        reports[is_direct] = answers[is_direct]
    elif is_direct.any():
        reports[is_direct] = _read_direct(table.keep(is_direct), design, layout, columns[0])
    return Responses(reports, groups, is_direct)


def _find_direct_rows(table: DataTable, layout: Layout) -> Mask:
    column, wanted = layout.arm or layout.group, as_labels(layout.direct)
    if not wanted and layout.arm is None:
        return np.zeros(len(table), bool)
    if column is None or not wanted:
        raise InputError(
            "name the column of arms with --arm, and the arm that was asked directly with --direct"
        )
    labels = table.labels(column)
    for label in wanted:
        if labels.index(label) is None:
            raise table.error(
                f"no row is {quote(label)}, only {list_values(labels.names)}", table.find(column)
            )
    if (blank := labels.codes < 0).any() and layout.arm is not None:
        answered = np.any([table.labels(name).codes >= 0 for name in layout.columns or table.columns], axis=0)
        if (blank & answered).any():
            raise table.error("an answer has no arm", table.find(column), int((blank & answered).argmax()))
    return np.isin(labels.codes, [code for label in wanted if (code := labels.index(label)) is not None])


def _read_randomized(
    table: DataTable, design: Design, layout: Layout, columns: list[str]
) -> tuple[Floats, Codes]:
    in_columns = isinstance(design, TwoGroup) and layout.group is None
    if layout.group is not None and not isinstance(design, TwoGroup):
        raise InputError(f"{design.spec} has one group, so --group does not apply. For subgroups, use --by.")
    if len(set(columns)) != (2 if in_columns or isinstance(design, TwoAnswers) else 1):
        if in_columns:
            raise InputError(f"{design.spec} has two groups: give --group, or one --column for each group")
        raise InputError(
            f"{design.spec} takes --column {'twice' if isinstance(design, TwoAnswers) else 'once'}"
        )
    read = [_read_column(table, design, layout, column) for column in columns]
    if isinstance(design, TwoAnswers):
        return read[0] + 2 * read[1], np.zeros(len(table), np.int64)
    if in_columns:
        _refuse_two_answers(table, read, columns)
        return np.fmax(*read), np.isnan(read[0]).astype(np.int64)
    if layout.group is None:
        return read[0], np.zeros(len(table), np.int64)
    return read[0], _read_groups(table, layout.group, layout.groups, ~np.isnan(read[0]))


def _read_column(table: DataTable, design: Design, layout: Layout, column: str) -> Floats:
    if is_numeric(design):
        return code_numbers(table, column, layout.valid)
    reports = design.reports if isinstance(design, Channel) else NO_YES
    codes = code_answers(table, column, reports, layout.yes, layout.no)
    if isinstance(design, Channel) and (impossible := np.isin(codes, _list_impossible(design))).any():
        raise table.error(f"{design.spec} cannot produce this answer", column, int(impossible.argmax()))
    return np.where(codes < 0, np.nan, codes)


def _list_impossible(channel: Channel) -> list[int]:
    return [place for place, chances in enumerate(zip(*channel.table, strict=True)) if not any(chances)]


def _read_direct(table: DataTable, design: Design, layout: Layout, column: str) -> Floats:
    if is_numeric(design):
        return code_numbers(table, column, layout.valid)
    if list_truths(design) == NO_YES:
        codes = code_yes_no(table, column, layout.direct_yes, None, yes_flag="--direct-yes")
    else:
        codes = code_answers(table, column, list_truths(design), None, None)
    return np.where(codes < 0, np.nan, codes)


def read_anchor(table: DataTable, layout: Layout, column: str) -> Floats:
    """An anchor question offers the same options as the main one."""
    codes = code_yes_no(table, column, layout.yes, layout.no)
    return np.where(codes < 0, np.nan, codes)


def _refuse_two_answers(table: DataTable, answers: Sequence[Floats], columns: Sequence[str]) -> None:
    if (both := ~np.isnan(answers).any(axis=0)).any():
        cause = f"has an answer in both {quote(columns[0])} and {quote(columns[1])}, so its arm is not clear"
        raise table.error(cause, row=int(both.argmax()))


def _read_groups(table: DataTable, column: str, given: Given, answered: Mask) -> Codes:
    names = [name for label in as_labels(given) or ("1", "2") for name in label.split(",")]
    labels = table.labels(column)
    codes = [labels.index(name) for name in names]
    if len(codes) != 2 or None in codes or codes[0] == codes[1]:
        cause = f"say which of {list_values(labels.names)} are groups 1 and 2 with --groups FIRST,SECOND"
        raise table.error(cause, table.find(column))
    if (stray := answered & (labels.codes != codes[0]) & (labels.codes != codes[1])).any():
        cause = (
            f"this answer is in neither group, {quote(names[0])} or {quote(names[1])}. If it was asked "
            "directly, name its label with --direct. Else leave such rows out with --where."
        )
        raise table.error(cause, table.find(column), int(stray.argmax()))
    return np.asarray(labels.codes == codes[1], np.int64)


def read_counts(counts: Sequence[Count], design: Design) -> tuple[Responses, Floats]:
    """A row for each report of each group, and how many people gave it."""
    if is_numeric(design) or isinstance(design, TwoAnswers):
        raise InputError(f"{design.spec} needs each person's answer, so give a file and not --count")
    if len(counts) != (2 if isinstance(design, TwoGroup) else 1):
        raise InputError(
            f"{design.spec} takes --count {'once for each group' if isinstance(design, TwoGroup) else 'once'}"
        )
    tallies = np.array(
        [parse_count(count, design.reports if isinstance(design, Channel) else NO_YES) for count in counts]
    )
    if isinstance(design, Channel) and tallies[0, _list_impossible(design)].any():
        raise InputError(f"{design.spec} cannot produce one of the reports that are counted")
    groups, reports = np.nonzero(tallies)
    return Responses(reports.astype(float), groups, np.zeros(len(groups), bool)), tallies[
        groups, reports
    ].astype(float)


def parse_count(count: Count, reports: Sequence[str] = NO_YES) -> list[int]:
    """How many gave each report."""
    if isinstance(count, Mapping):
        if unknown := count.keys() - set(reports):
            raise InputError(
                f"{list_values(sorted(unknown))} is not among the reports, {list_values(reports)}"
            )
        tally = [parse_whole(count.get(report, 0), "a count", 0, MAX_COUNT) for report in reports]
    elif tuple(reports) == NO_YES:
        parts = re.sub(r"(?<=\d)[,_ ](?=\d{3}\b)", "", str(count)).split("/")
        if len(parts) != 2:
            raise InputError(f"write a count as YES/TOTAL, such as 4/8, not {quote(count)}")
        total = parse_whole(parts[1], "the total of a count", 1, MAX_COUNT)
        yes = parse_whole(parts[0], "the number of yes answers", 0, total)
        tally = [total - yes, yes]
    else:
        tally = [parse_whole(part, "a count", 0, MAX_COUNT) for part in str(count).split(",")]
        if len(tally) != len(reports):
            raise InputError(f"give {len(reports)} counts with commas between, for {list_values(reports)}")
    if not any(tally):
        raise InputError("there are no answers to count")
    return tally
