from typing import Annotated

import typer

from deniable.cli.options import Design, Output, text_option
from deniable.cli.printing import forward, progress, remark
from deniable.cli.survey import shared


def command(
    context: typer.Context,
    data: shared.File,
    design: Design,
    column: shared.Column = None,
    categories: shared.Categories = None,
    yes: shared.Yes = None,
    no: shared.No = None,
    missing: shared.Missing = None,
    keep: Annotated[
        list[str] | None,
        text_option("--keep", "C", "Another column to keep, unprotected. Repeat for several."),
    ] = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    output: Output = None,
) -> None:
    """Randomize a column of true answers, and write it as CSV in random order.

    \b
    Example:
      deniable survey randomize truth.csv --column cheated --design two-coin --keep year -o answers.csv
    """
    from deniable.survey.randomization import randomize

    with progress("Randomizing"):
        result = randomize(**forward(context, output=output or "-"))
    for text in (result.presentation.sentence, *result.notes):
        remark(text)
