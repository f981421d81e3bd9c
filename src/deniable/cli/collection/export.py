from typing import Annotated

from deniable.cli.collection.shared import Name, Period, Question, Url, connect
from deniable.cli.options import Output, text_option


def command(
    name: Name,
    form: Annotated[
        str | None, text_option("--format", "F", "rows, counts, params, map, reports or results.")
    ] = None,
    question: Question = None,
    period: Period = None,
    url: Url = None,
    output: Output = None,
) -> None:
    """Write one period's data as CSV for the survey and rappor commands.

    By default it is a RAPPOR question's counts, and else a row for each report.

    \b
    Example:
      deniable collection export homepages --format counts --period 2026-12-31 -o counts.csv
    """
    connect(url).export(name, output, form, question, period)
