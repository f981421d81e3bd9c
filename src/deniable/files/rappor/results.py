"""results.csv and metrics.json, as google/rappor's decode-dist writes them."""

import json
import math
from collections.abc import Iterable, Mapping

from deniable.files.output import defuse_unless_number, format_csv, write_folder
from deniable.files.sources import Source

FILE_NAMES = ("results.csv", "metrics.json", "residual.png")
_HEADER = ("string", "estimate", "std_error", "proportion", "prop_std_error", "prop_low_95", "prop_high_95")


def format_results(rows: Iterable[tuple[str, float, float]], reports: int) -> str:
    """From each value's name, share and standard error."""

    def build_line(name: str, share: float, error: float) -> tuple[object, ...]:
        count, spread = math.floor(share * reports), math.floor(error * reports)
        # The format divides the rounded counts. An error under one report must not become none at all.
        share, error = count / reports, spread / reports or error
        return name, count, spread, share, error, max(0, share - 1.96 * error), min(1, share + 1.96 * error)

    return format_csv([_HEADER, *(build_line(*row) for row in rows)], defuse_unless_number)


def write_results(folder: Source, results: str, metrics: Mapping[str, float], residual_png: bytes) -> None:
    contents = results.encode(), (json.dumps(metrics, indent=2) + "\n").encode(), residual_png
    write_folder(folder, dict(zip(FILE_NAMES, contents, strict=True)))
