from typing import Annotated

import typer

from deniable.cli.options import Design, Html, Json, text_option
from deniable.cli.printing import forward, show
from deniable.cli.survey import shared


def command(
    context: typer.Context,
    design: Design,
    data: shared.OptionalFile = None,
    column: shared.Columns = None,
    count: Annotated[
        list[str] | None, text_option("--count", "YES/N", "In place of a file. For categories: 300,180,120.")
    ] = None,
    categories: shared.Categories = None,
    yes: shared.Yes = None,
    no: shared.No = None,
    missing: shared.Missing = None,
    valid: shared.Valid = None,
    by: shared.By = None,
    where: shared.Where = None,
    weights: shared.Weights = None,
    probability: Annotated[
        str | None,
        text_option("--probability", "C", "The column of inclusion probabilities, in place of weights."),
    ] = None,
    strata: shared.Strata = None,
    cluster: shared.Cluster = None,
    population: Annotated[
        str | None, text_option("--population", "N", "Its size, if sampled without replacement.")
    ] = None,
    group: shared.Group = None,
    groups: shared.Groups = None,
    arm: shared.Arm = None,
    direct: shared.Direct = None,
    direct_column: shared.DirectColumn = None,
    direct_yes: shared.DirectYes = None,
    anchor: Annotated[
        str | None, text_option("--anchor", "C", "A crosswise question that is true of nobody.")
    ] = None,
    anchor_rate: Annotated[
        str | None, text_option("--anchor-rate", "P", "The yes-rate of the anchor's harmless question.")
    ] = None,
    what_if: Annotated[bool, typer.Option("--what-if", help="Show what careless answers would do.")] = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Estimate a share, mean or total from randomized answers.

    \b
    Examples:
      deniable survey estimate answers.csv --column cheated --design two-coin --by year
      deniable survey estimate --count 4/8 --design two-coin
    """
    from deniable.survey.estimation.api import estimate

    show(estimate(**forward(context)), as_json, html)
