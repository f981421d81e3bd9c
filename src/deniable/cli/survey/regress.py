from typing import Annotated

import typer

from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, progress, show
from deniable.cli.survey import shared


def command(
    context: typer.Context,
    data: shared.File,
    formula: Annotated[str, text_option("--formula", "TEXT", 'As in R: "answer ~ age + female + (1|id)".')],
    design: shared.OptionalDesign = None,
    design_column: shared.DesignColumn = None,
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
    arm_design: shared.ArmDesign = None,
    pool_arms: Annotated[
        bool, typer.Option("--pool-arms", help="Take all arms as measuring the same truth.")
    ] = False,
    direct: shared.Direct = None,
    direct_column: shared.DirectColumn = None,
    direct_yes: shared.DirectYes = None,
    second_column: Annotated[
        str | None, text_option("--second-column", "C", "The outcome's second answer, or its second group.")
    ] = None,
    anchor: shared.Anchor = None,
    anchor_rate: shared.AnchorRate = None,
    anchor_formula: Annotated[
        str | None,
        text_option("--anchor-formula", "TEXT", "What predicts care. By default, the formula's terms."),
    ] = None,
    level: shared.Level = 0.95,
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

    predictors, arms = (
        shared.pair_designs(randomized, "randomized"),
        shared.pair_designs(arm_design, "arm_design"),
    )
    with progress("Fitting"):
        result = regress(**forward(context, randomized=predictors, arm_design=arms))
    show(result, as_json, html)
