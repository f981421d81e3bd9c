from typing import Annotated

import typer

from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, progress, show
from deniable.cli.survey import shared
from deniable.mechanisms.errors import InputError


def command(
    context: typer.Context,
    data: shared.OptionalFile = None,
    column: shared.Columns = None,
    design: shared.OptionalDesign = None,
    items: Annotated[
        list[str] | None, text_option("--items", "A,B,C", "Several questions' columns, in place of --column.")
    ] = None,
    count: Annotated[
        list[str] | None, text_option("--count", "YES/N", "In place of a file. For categories: 300,180,120.")
    ] = None,
    categories: shared.Categories = None,
    yes: shared.Yes = None,
    no: shared.No = None,
    missing: shared.Missing = None,
    valid: shared.Valid = None,
    by: Annotated[
        list[str] | None, text_option("--by", "C", "Estimate and compare subgroups. Repeat to cross columns.")
    ] = None,
    where: shared.Where = None,
    weights: shared.Weights = None,
    probability: Annotated[
        str | None,
        text_option("--probability", "C", "The column of inclusion probabilities, in place of weights."),
    ] = None,
    strata: shared.Strata = None,
    cluster: shared.Cluster = None,
    single_cluster: shared.SingleCluster = "refuse",
    population: Annotated[
        str | None, text_option("--population", "N", "Its size, if sampled without replacement.")
    ] = None,
    totals: Annotated[
        bool, typer.Option("--totals", help="Add totals. The weights must count people.")
    ] = False,
    group: shared.Group = None,
    groups: shared.Groups = None,
    arm: shared.Arm = None,
    arm_design: shared.ArmDesign = None,
    design_column: shared.DesignColumn = None,
    direct: shared.Direct = None,
    direct_column: shared.DirectColumn = None,
    direct_yes: shared.DirectYes = None,
    anchor: shared.Anchor = None,
    anchor_rate: shared.AnchorRate = None,
    what_if: Annotated[bool, typer.Option("--what-if", help="Show what careless answers would do.")] = False,
    level: shared.Level = 0.95,
    null: Annotated[
        str | None, text_option("--null", "X", "Test each estimate against this share or mean.")
    ] = None,
    table: Annotated[
        str | None,
        text_option("--table", "FILE", "Write a journal table (.tex, .html, .txt). - prints only it."),
    ] = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Estimate a share, mean or total from randomized answers.

    \b
    Examples:
      deniable survey estimate answers.csv --column cheated --design two-coin --by year
      deniable survey estimate --count 4/8 --design two-coin
      deniable survey estimate study.csv --items copied,drugs --arm technique --direct direct \\
          --arm-design coins=two-coin --arm-design crosswise=crosswise:p=1/4 --table main.tex
    """
    from deniable.survey.estimation.api import estimate

    if table == "-" and (as_json or html):
        raise InputError("--table - prints only the table, so write it to a file beside --json or --html")
    with progress("Estimating"):
        result = estimate(**forward(context, arm_design=shared.pair_designs(arm_design, "arm_design")))
    if table != "-":
        show(result, as_json, html)
