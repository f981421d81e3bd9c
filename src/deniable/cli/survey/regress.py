from typing import Annotated

import typer

from deniable.cli.options import Design, Html, Json, text_option
from deniable.cli.printing import forward, show
from deniable.cli.survey import shared


def command(
    context: typer.Context,
    data: shared.File,
    formula: Annotated[str, text_option("--formula", "TEXT", 'As in R: "answer ~ age + female".')],
    design: Design,
    randomized: Annotated[
        list[str] | None, text_option("--randomized", "C=SPEC", "A yes/no predictor that was randomized.")
    ] = None,
    trait_formula: Annotated[
        str | None,
        text_option("--trait-formula", "TEXT", "What predicts that trait. By default, the other terms."),
    ] = None,
    normal_errors: Annotated[
        bool, typer.Option("--normal-errors", help="Fit a number on a randomized predictor by likelihood.")
    ] = False,
    versus: Annotated[str | None, text_option("--versus", "TEXT", "A smaller model to test against.")] = None,
    predict: Annotated[
        list[str] | None, text_option("--predict", "C=X,...", "Give the prevalence at these values.")
    ] = None,
    yes: shared.Yes = None,
    no: shared.No = None,
    missing: shared.Missing = None,
    valid: shared.Valid = None,
    predictor_yes: Annotated[
        list[str] | None, text_option("--predictor-yes", "LABEL", "What means yes in a randomized predictor.")
    ] = None,
    where: shared.Where = None,
    weights: shared.Weights = None,
    strata: shared.Strata = None,
    cluster: shared.Cluster = None,
    single_cluster: shared.SingleCluster = "refuse",
    group: shared.Group = None,
    groups: shared.Groups = None,
    arm: shared.Arm = None,
    direct: shared.Direct = None,
    direct_column: shared.DirectColumn = None,
    direct_yes: shared.DirectYes = None,
    second_column: Annotated[
        str | None, text_option("--second-column", "C", "The outcome's second answer, or its second group.")
    ] = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Find who has the trait: logistic or linear regression of the true answers.

    \b
    Example:
      deniable survey regress answers.csv --formula "cheated ~ hours + year" --design two-coin
    """
    from deniable.survey.regression.api import regress

    show(regress(**forward(context, randomized=shared.pair_designs(randomized, "randomized"))), as_json, html)
