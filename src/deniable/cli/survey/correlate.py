from typing import Annotated

import typer

from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, progress, show
from deniable.cli.survey import shared


def command(
    context: typer.Context,
    data: shared.File,
    columns: Annotated[
        list[str], text_option("--column", "C=SPEC", "A column and its design. Give two or more.")
    ],
    yes: shared.Yes = None,
    no: shared.No = None,
    missing: shared.Missing = None,
    valid: shared.Valid = None,
    where: shared.Where = None,
    weights: shared.Weights = None,
    strata: shared.Strata = None,
    cluster: shared.Cluster = None,
    single_cluster: shared.SingleCluster = "refuse",
    level: shared.Level = 0.95,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Correlate true values, with the noise of randomizing removed.

    \b
    Example:
      deniable survey correlate answers.csv --column cheated=two-coin --column hours=direct
    """
    from deniable.survey.correlation import correlate

    with progress("Correlating"):
        result = correlate(**forward(context, columns=shared.pair_designs(columns, "columns")))
    show(result, as_json, html)
