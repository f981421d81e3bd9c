"""google/rappor's files for two variables: the schema that it reads, and the results that it writes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from deniable.files.output import defuse_unless_number, format_csv, write_folder
from deniable.files.sources import Source
from deniable.files.tables.cells import quote
from deniable.files.tables.reader import read_table
from deniable.mechanisms.arguments import argument

FILE_NAMES = ("assoc-results.csv", "assoc-metrics.json")


def look_up_variable(
    schema: Source, folder: Source | None, metric: str | None, name: str
) -> tuple[Path, bool]:
    """The variable's params file, by default beside the schema, and whether it is a boolean."""
    table = read_table(schema, ["metric", "var", "var_type", "params"])
    rows = zip(*map(table.texts, ("metric", "var", "var_type", "params")), strict=True)
    found = [(kind, params) for of, var, kind, params in rows if var == name and metric in (None, of)]
    if len(found) != 1:
        advice = f"name one with {argument('metric_name')}"
        cause = f"is in several metrics: {advice}" if found else "is not listed for that metric"
        raise table.error(f"the variable {quote(name)} {cause}")
    ((kind, params),) = found
    return Path(Path(schema).parent if folder is None else folder, f"{params}.csv"), kind.lower() == "boolean"


def write_association(
    folder: Source,
    names: Sequence[str],
    rows: Iterable[tuple[str, str, float]],
    metrics: Mapping[str, object],
) -> None:
    """Each row has the first variable's label, the second's and their share. The file swaps the labels."""
    lines = [(names[1], names[0], "proportion"), *((second, first, share) for first, second, share in rows)]
    contents = (
        format_csv(lines, defuse_unless_number).encode(),
        (json.dumps(metrics, indent=2) + "\n").encode(),
    )
    write_folder(folder, dict(zip(FILE_NAMES, contents, strict=True)))
