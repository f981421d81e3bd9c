"""Which design each row was asked by: one for all, one for each arm, or each row's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from deniable.files.tables.cells import list_values, quote
from deniable.files.tables.reader import DataTable, Labels
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Codes, Mask
from deniable.survey.data.combinations import number_combinations
from deniable.survey.data.layout import FROM_COLUMN, Layout, as_labels, list_columns
from deniable.survey.designs.base import Design
from deniable.survey.designs.specs import DesignSpec, load_design, load_spec, match_direct, split_list

MAX_ARMS = 50
MAX_DESIGNS = 20_000
DIRECT = "direct"


@dataclass
class Assignment:
    """Gathers the distinct designs, and each answered row's place among them."""

    table: DataTable
    categories: Sequence[str] | None = None
    places: dict[Design, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.kinds: Codes = np.zeros(len(self.table), np.int64)

    def assign(self, spec: DesignSpec | None, rows: Mask) -> None:
        """Give these rows a design, some of whose numbers may stand in their own cells."""
        if names := list_columns(spec):
            template = FROM_COLUMN.sub("{}", str(spec).replace("{", "{{").replace("}", "}}"))
            self.assign_from_cells(template, names, rows)
        elif place := self._place(load_design(spec, self.categories)):
            self.kinds[rows] = place

    def assign_from_cells(self, template: str, names: Sequence[str], rows: Mask) -> None:
        """Each distinct combination of these columns' cells is put into the template, and parsed once."""
        table, chosen = self.table, np.flatnonzero(rows)
        columns = [table.labels(name) for name in names]
        for name, column in zip(names, columns, strict=True):
            if (blank := rows & (column.codes < 0)).any():
                raise table.error(
                    "is blank, so an answer has no design", table.find(name), int(blank.argmax())
                )
        codes, examples = number_combinations((column.codes[chosen] for column in columns), len(chosen))
        if len(examples) > MAX_DESIGNS:
            raise table.error(f"gives more than the limit of {MAX_DESIGNS:,} designs", table.find(names[0]))
        places = []
        for code, row in enumerate(chosen[examples].tolist()):
            cells = [column.names[column.codes[row]] for column in columns]
            if template != "{}":
                cells = [cell.replace(",", ".") for cell in cells]  # a decimal comma
            try:
                design = load_spec(template.format(*cells), self.categories)
                _ = design.score_table  # refuses a design that says nothing, here where the row is known
            except InputError as error:
                first = int(chosen[np.argmax(codes == code)])
                raise table.error(str(error), table.find(names[0]), first) from None
            places.append(self._place(design))
        self.kinds[chosen] = np.array(places, np.int64)[codes]

    def _place(self, design: Design) -> int:
        return self.places.setdefault(design, len(self.places))

    def list_designs(self) -> tuple[Design, ...]:
        """A direct question takes the true answers of the randomized ones."""
        randomized = [design for design in self.places if not design.is_direct]
        if not randomized:
            return tuple(self.places)
        first = randomized[0]
        for other in randomized:
            if other.truths != first.truths or other.answer_count != first.answer_count:
                raise InputError(f"{first.spec} and {other.spec} do not take the same kind of answer")
        return tuple(match_direct(first) if design.is_direct else design for design in self.places)


def assign_designs(table: DataTable, layout: Layout, answered: Mask) -> tuple[Assignment, list[str], Codes]:
    """The designs of the `answered` rows, the arms' names, and each row's arm."""
    found = Assignment(table, None if layout.categories is None else split_list(layout.categories))
    column = layout.arm or (layout.group if as_labels(layout.direct) or layout.arm_design else None)
    own: dict[int, DesignSpec]
    if column is None:
        names, codes, own = [""], np.zeros(len(table), np.int64), {}
        if layout.direct_column is not None:
            asked = find_filled(table, layout, layout.direct_column)
            names, codes, own = ["randomized", DIRECT], asked.astype(np.int64), {1: DIRECT}
    else:
        names, codes, own = _read_arms(table, layout, table.find(column), answered)
    rest = answered & ~np.isin(codes, list(own)) if own else answered
    if layout.design_column is not None:
        found.assign_from_cells("{}", [layout.design_column], rest)
    elif rest.any() or not layout.arm_design:
        found.assign(layout.design, rest)
    for code, spec in own.items():
        found.assign(spec, answered & (codes == code))
    return found, names, codes


def _read_arms(
    table: DataTable, layout: Layout, column: str, answered: Mask
) -> tuple[list[str], Codes, dict[int, DesignSpec]]:
    """The arms' names, each row's arm, and the designs that some arms have of their own."""
    given = [*(layout.arm_design or {}).items(), *((label, DIRECT) for label in as_labels(layout.direct))]
    labels, refuse = label_arms(table, layout), partial(table.error, column=column)
    if len(labels.names) > MAX_ARMS:
        raise refuse(f"has {len(labels.names):,} different values, more than the limit of {MAX_ARMS} arms")
    if (lacking := answered & (labels.codes < 0)).any():
        raise refuse("an answer has no arm", row=int(lacking.argmax()))
    own: dict[int, DesignSpec] = {}
    for label, spec in given:
        if (code := labels.index(label)) is None:
            # An arm whose rows were all left out needs no design. The header is among the rows left out.
            if table.matches(label) or label_arms(replace(table, rows=None), layout).index(label) is None:
                raise refuse(f"no row is {quote(label)}, only {list_values(labels.names)}")
        elif own.setdefault(code, spec) != spec:
            raise InputError(f"the arm {quote(label)} is given two designs")
    names, codes = list(labels.names), labels.codes.clip(0).astype(np.int64)
    used = np.bincount(codes[answered], minlength=len(names))
    rest = [code for code in range(len(names)) if code not in own and used[code]]
    if layout.group is not None and table.find(layout.group) == column and rest:
        codes = np.where(np.isin(codes, rest), rest[0], codes)  # the two groups are one arm
        names[rest[0]] = " and ".join(names[code] for code in rest)
    elif layout.design_column is None and len(rest) > (0 if layout.design is None else 1):
        listed, example = list_values(names[code] for code in rest), f"{names[rest[0]]}=SPEC"
        raise refuse(
            f"the arms {listed} may have been asked in different ways. Give each its design, as in "
            f"{argument('arm_design', {names[rest[0]]: 'SPEC'}, repr(example))}."
            if len(rest) > 1
            else f"the arm {listed} has no design. Give it one with {argument('arm_design')}."
        )
    return names, codes, own


def label_arms(table: DataTable, layout: Layout) -> Labels:
    """The column of arms. An arm that the user names may be called NA."""
    named = as_labels([*(layout.arm_design or ()), *as_labels(layout.direct)])
    return table.labels(layout.arm or layout.group or "", keep=named)


def find_filled(table: DataTable, layout: Layout, column: str) -> Mask:
    if not layout.labels and table.is_numeric(column):
        return ~np.isnan(table.numbers(column))
    return table.labels(column, keep=layout.labels).codes >= 0
