"""From true answers to reports that each person can deny."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deniable.bulk import coins as bulk_coins
from deniable.files.output import format_csv, refuse_overwrite, write_text
from deniable.files.sources import Source
from deniable.files.tables.reader import TableSource, read_table
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.errors import InputError
from deniable.report.formats import count_of, state_epsilon
from deniable.report.untyped import Result
from deniable.stats.arrays import Codes
from deniable.survey.data.coding import Given, as_labels, choose_column, code_answers
from deniable.survey.designs.specs import Categories, DesignSpec, load_channel


@dataclass(frozen=True, kw_only=True, repr=False)
class Randomized(Result):
    columns: dict[str, Any]

    def tidy(self) -> pd.DataFrame:
        """The reports, and the columns that were kept, in random order."""
        return pd.DataFrame(self.columns, copy=True)


def randomize_codes(channel: Channel, truths: Codes) -> Codes:
    """Each truth's report, as places in the channel's lists. −1 stays −1."""
    channel.require_noise()
    reports = np.full(len(truths), -1)
    for truth, chances in enumerate(channel.table):
        rows = np.flatnonzero(truths == truth)
        reports[rows] = bulk_coins.choose(chances, len(rows))
    return reports


def randomize(
    data: TableSource,
    column: str | None = None,
    *,
    design: DesignSpec,
    categories: Categories = None,
    yes: Given = None,
    no: Given = None,
    missing: Given = None,
    keep: str | Sequence[str] | None = None,
    sheet: str | None = None,
    output: Source | None = None,
) -> Randomized:
    """Randomize a column of true answers once, and shuffle the rows, since a sorted file would stay sorted.

    Other columns could give an answer away, so only those in `keep` are kept. `output` receives a CSV.
    """
    channel = load_channel(design, categories)
    channel.require_noise()
    refuse_overwrite(output, data if isinstance(data, str | os.PathLike) else None)
    answers = [*channel.truths, *as_labels(yes), *as_labels(no), *as_labels(missing)]
    table = read_table(data, [column, *as_labels(keep)], sheet=sheet, private=True, answers=answers)
    table = table.with_missing(as_labels(missing), [column])
    name, kept = choose_column(table, column), [table.find(other) for other in as_labels(keep)]
    if name in kept:
        raise InputError("--keep cannot name the column of true answers")
    reports = randomize_codes(channel, code_answers(table, name, channel.truths, yes, no))
    order = bulk_coins.permutation(len(table))
    columns = {other: table.cells(other).to_objects()[order] for other in kept}
    # In a file of one column, the "header" may be the first person's answer.
    columns[name if column is not None else "answer"] = np.array([*channel.reports, ""], object)[
        reports[order]
    ]
    if output is not None:
        write_text(output, format_csv([list(columns), *zip(*columns.values(), strict=True)]))

    blank, dropped = int((reports < 0).sum()), len(table.columns) - len(columns)
    notes = [*table.notes]
    if dropped:
        notes.append(
            f"Dropped {count_of(dropped, 'other column')}, which could give answers away. See --keep."
        )
    if blank:
        notes.append(f"{count_of(blank, 'blank answer')} stayed blank. Not answering is not hidden.")
    return Randomized(
        title="Randomized answers",
        sentence=f"Randomized {count_of(len(table) - blank, 'answer')} by {channel.spec} "
        f"(ε {state_epsilon(channel.epsilon)}). Doing so again would spend ε again.",
        data={"n": len(table) - blank, "missing": blank, "privacy": {"epsilon": channel.epsilon}},
        notes=notes,
        columns=columns,
    )
