"""How two questions, answered by the same clients, go together."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from deniable.bulk.candidate_map import CandidateMap
from deniable.files.rappor.association import look_up_variable, write_association
from deniable.files.sources import Source
from deniable.files.tables.cells import quote
from deniable.files.tables.reader import TableSource, read_table
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.epsilon import total_up
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_whole
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_params
from deniable.rappor.joints.inputs import OTHER, Question, read_side
from deniable.rappor.joints.result import present_joint
from deniable.rappor.joints.sides import ChannelSide, Side
from deniable.rappor.joints.tables import MAX_CELLS, JointTable, estimate_table, select_columns, select_rows
from deniable.report.formats import count_of
from deniable.report.untyped import Result

Row = dict[str, Any]


def joint(
    reports: TableSource,
    var1: str,
    var2: str,
    *,
    params1: ParamsInput | None = None,
    params2: ParamsInput | None = None,
    design1: str | Channel | None = None,
    design2: str | Channel | None = None,
    candidates1: CandidatesInput | None = None,
    candidates2: CandidatesInput | None = None,
    map1: CandidateMap | Source | None = None,
    map2: CandidateMap | Source | None = None,
    schema: Source | None = None,
    params_dir: Source | None = None,
    metric_name: str | None = None,
    top: Number = 20,
    output_dir: Source | None = None,
) -> Result:
    """Estimate the joint table of the columns `var1` and `var2`, from a row for each client.

    Each needs its RAPPOR parameters, with candidates or a map, or else its design, whose candidates are its
    categories. google/rappor's `schema` can name the parameters instead. A hashed question's cohorts are in
    the column `NAME_cohort` or `cohort`. Its `top` commonest detected values get their own rows.
    """
    start, most = time.perf_counter(), parse_whole(top, "top", 1, MAX_CELLS)
    if schema is not None:
        if params1 or params2 or design1 or design2:
            raise InputError("the schema names the parameters, so give no others")
        params1, params2 = (_look_up(schema, params_dir, metric_name, name) for name in (var1, var2))
    table = read_table(reports, [var1, var2])
    columns = [table.find(var1), table.find(var2)]
    if columns[0] == columns[1]:
        raise InputError("--var1 and --var2 must be different questions")
    is_blank = table.cells(var1).is_blank | table.cells(var2).is_blank
    if is_blank.sum() > len(table) - 2:
        raise table.error(f"fewer than two rows have both {quote(var1)} and {quote(var2)}")
    if is_blank.any():
        table = table.keep(~is_blank, f"Left out {count_of(int(is_blank.sum()), 'row')} with a blank answer.")
    first = read_side(table, Question(var1, params1, design1, candidates1, map1), most)
    second = read_side(table, Question(var2, params2, design2, candidates2, map2), most)

    fitting = time.perf_counter()
    with threadpool_limits(1):  # the fit has threads of its own, and those of BLAS would fight them
        fitted = estimate_table(first, second)
    data = {"n": len(table), "missing": int(is_blank.sum()), **_describe(first, second, fitted)}
    if output_dir is not None:
        seconds = {
            "total_elapsed_time": time.perf_counter() - start,
            "em_elapsed_time": time.perf_counter() - fitting,
        }
        _export(output_dir, first, second, data, seconds)
    return present_joint(data, first, second, fitted, table.notes)


def _look_up(schema: Source, folder: Source | None, metric: str | None, name: str) -> Params:
    path, is_boolean = look_up_variable(schema, folder, metric, name)
    params = load_params(path)
    return Params(1, 1, params.m, params.p, params.q, params.f) if is_boolean else params


def _describe(first: Side, second: Side, fitted: JointTable) -> Row:
    rows, columns = fitted.people.shape
    each, by_row, by_column = (
        np.eye(rows * columns),
        select_rows(rows, columns),
        select_columns(rows, columns),
    )
    given_first = fitted.estimate_shares(each, by_row.repeat(columns, axis=0))
    given_second = fitted.estimate_shares(each, np.tile(by_column, (rows, 1)))
    pairs = [(one, two) for one in first.labels for two in second.labels]
    estimates = [
        {"first": one, "second": two, **share, "given_first": of_first, "given_second": of_second}
        for (one, two), share, of_first, of_second in zip(
            pairs, fitted.estimate_shares(each, np.ones_like(each)), given_first, given_second, strict=True
        )
    ]
    margins = [
        {"question": side.name, "value": label, **share}
        for side, parts in ((first, by_row), (second, by_column))
        for label, share in zip(side.labels, fitted.estimate_shares(parts, np.ones_like(parts)), strict=True)
    ]
    privacy = {
        key: total_up(getattr(side, key) for side in (first, second))
        for key in ("epsilon_one", "epsilon_infinity")
    }
    return {
        "questions": [first.name, second.name],
        "privacy": privacy,
        "independence": asdict(fitted.independence),
        "estimates": estimates,
        "margins": margins,
    }


def _export(folder: Source, first: Side, second: Side, data: Row, seconds: Row) -> None:
    def spell(side: Side, label: str) -> str:
        if isinstance(side, ChannelSide):
            return {"yes": "TRUE", "no": "FALSE"}[label] if side.channel.is_yes_no else label
        return "Other" if label == OTHER else label

    rows = [
        (spell(first, row["first"]), spell(second, row["second"]), row["share"]) for row in data["estimates"]
    ]
    metrics = {
        "num_reports": data["n"],
        "reports_sample_size": data["n"],
        "estimate_dimensions": [len(second.labels), len(first.labels)],
        "sum_estimates": sum(share for *_, share in rows),
        **seconds,
    }
    write_association(folder, data["questions"], rows, metrics)
