"""Who has the trait: regression with a randomized outcome, randomized predictors, or both."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from deniable.files.tables.reader import TableSource
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number
from deniable.stats.intervals import parse_level
from deniable.survey.data.layout import Given, Layout, Rates, as_labels
from deniable.survey.data.loader import load_survey
from deniable.survey.data.sampling import SampleColumns, SingleCluster
from deniable.survey.designs.specs import DesignSpec
from deniable.survey.regression.covariates import Settings, read_settings
from deniable.survey.regression.formulas import list_names, split_formula, split_random
from deniable.survey.regression.hidden import MAX_PREDICTORS
from deniable.survey.regression.items import read_items
from deniable.survey.regression.model import Formulas, read_model
from deniable.survey.regression.result import RegressionResult
from deniable.survey.regression.summary import summarize


def regress(
    data: TableSource,
    formula: str,
    *,
    design: DesignSpec | None = None,
    design_column: str | None = None,
    randomized: Mapping[str, DesignSpec] | None = None,
    trait_formula: str | None = None,
    normal_errors: bool = False,
    versus: str | None = None,
    predict: Settings | Sequence[Settings] | None = None,
    yes: Given = None,
    no: Given = None,
    missing: Given = None,
    valid: Given = None,
    predictor_yes: Given = None,
    where: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    single_cluster: SingleCluster = "refuse",
    group: str | None = None,
    groups: Given = None,
    arm: str | None = None,
    arm_design: Mapping[str, DesignSpec] | None = None,
    pool_arms: bool = False,
    direct: Given = None,
    direct_column: str | None = None,
    direct_yes: Given = None,
    second_column: str | None = None,
    anchor: str | None = None,
    anchor_rate: Rates = None,
    anchor_formula: str | None = None,
    level: Number = 0.95,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> RegressionResult:
    """Regress the true answers on predictors: logistic for a yes/no outcome, and linear for a number.

    A logistic model's intervals and p-values come from the profile likelihood. Where its maximum or an
    interval is not finite, Jeffreys' penalty is added, and the result says so.

    Args:
        data: A file's path, a DataFrame, or a mapping of columns.
        formula: The model as in R, such as "cheated ~ hours + year". A yes/no outcome may have random
            intercepts, written "+ (1|id)".
        design: How the outcome was randomized, such as "crosswise:p=1/4". It may be "direct". A number
            in a spec may be `@COLUMN`, to take each row's own.
        design_column: The column that holds each row's own spec, in place of `design`.
        randomized: The design of each yes/no predictor that was randomized, by its column.
        trait_formula: What predicts the randomized predictors. By default it is the formula's other terms.
        normal_errors: Whether to fit a number on randomized predictors by likelihood, and not by moments.
        versus: A smaller model, to test what the formula adds to it.
        predict: Values at which to give the prevalence, as "hours=10,year=Third" or a mapping, or several.
        yes: The values that mean yes, unless they are Yes, TRUE or 1. In a crosswise design, yes is "same".
        no: The values that mean no.
        missing: Values that mean no answer, each alone or as "COLUMN=VALUE".
        valid: Values such as 999 or NA that look like codes for no answer, but are real as they are written.
        predictor_yes: The values that mean yes in the randomized predictors.
        where: A condition for the rows to use, such as "age >= 18". The others stay in the sample design.
        weights: The column of sampling weights.
        strata: The column of strata.
        cluster: The column of first-stage clusters.
        single_cluster: What to do with a stratum that holds one cluster: "refuse", "center" it on the overall
            mean, or treat it as drawn with "certainty".
        group: The column that assigns each row to one of a design's two groups.
        groups: The labels of groups 1 and 2, unless they are 1 and 2.
        arm: The column that says by which technique each row was asked. Unless the formula names it, every
            term may differ by arm, and the formula's own terms describe the first randomized arm.
        arm_design: Each arm's design, by its label. `design` serves the one arm that is left.
        pool_arms: Whether to take every arm, the direct one too, as measuring the same truth.
        direct: The label of the arm that was asked directly.
        direct_column: The direct arm's answers, if they have a column of their own.
        direct_yes: The values that mean yes in the direct arm.
        second_column: The outcome's second answer, or the column of its second group.
        anchor: The column of a crosswise question that is true of nobody, to correct for random answering.
        anchor_rate: The yes-rate of the anchor's harmless question, one for each group, or `@COLUMN`.
        anchor_formula: What predicts answering with care. By default it is the formula's terms.
        level: The confidence level of the intervals.
        sheet: The worksheet to read.
        decimal: The decimal mark, if the file leaves it open.
        encoding: The encoding of a text file that is not UTF-8.

    Returns:
        The coefficients and tests, and for a yes/no outcome the prevalences and marginal effects.

    Examples:
        >>> said = [1] * 150 + [0] * 250 + [1] * 200 + [0] * 200
        >>> table = {"cheated": said, "year": ["First"] * 400 + ["Third"] * 400}
        >>> result = regress(table, "cheated ~ year", design="two-coin")
        >>> [(row.at, round(row.estimate, 2)) for row in result.predictions]
        [('year = First', 0.25), ('year = Third', 0.5)]
    """
    level = parse_level(level)
    name, right = split_formula(formula)
    right, person = split_random(right)
    if not isinstance(randomized, Mapping | None):
        raise InputError('randomized must give each column its design, as in {"cheated": "two-coin"}')
    randomized = randomized or {}
    if len(randomized) > MAX_PREDICTORS:
        raise InputError(f"{argument('randomized')} takes at most {MAX_PREDICTORS} predictors")
    if not randomized and (trait_formula or normal_errors):
        raise InputError(
            f"{argument('trait_formula')} and {argument('normal_errors')} need {argument('randomized')}"
        )
    if anchor is None and anchor_formula:
        raise InputError(f"{argument('anchor_formula')} needs {argument('anchor')}")
    if (person is not None) + (anchor is not None) + bool(randomized) > 1:
        raise InputError(
            f"a model can have only one of random intercepts, {argument('anchor')} and "
            f"{argument('randomized')}. Several rows from one person can also be allowed for with "
            f"{argument('cluster')}."
        )
    layout = Layout(
        columns=[name, *as_labels(second_column)],
        design=design,
        design_column=design_column,
        arm=arm,
        arm_design=arm_design,
        direct=direct,
        direct_column=direct_column,
        direct_yes=direct_yes,
        yes=yes,
        no=no,
        group=group,
        groups=groups,
        anchor=anchor,
        anchor_rate=anchor_rate,
    )
    sample = SampleColumns(weights, strata, cluster or person, single_cluster=single_cluster)
    others = [*layout.names, person, *list_names(f"{right} {trait_formula or ''} {anchor_formula or ''}")]
    survey = load_survey(
        data,
        [*layout.answers, *randomized],
        others,
        sample=sample,
        missing=missing,
        valid=valid,
        where=where,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    outcome, traits = read_items(survey.table, layout, randomized, predictor_yes)
    formulas = Formulas.parse(survey.table, right, person, versus, trait_formula or anchor_formula)
    model = read_model(
        survey, layout, outcome, traits, formulas, pool_arms=pool_arms, is_clustered=bool(cluster)
    )
    asked = [predict] if isinstance(predict, str | Mapping) else list(predict or ())
    if asked and outcome.design.is_numeric:
        raise InputError(f"{argument('predict')} gives a prevalence, so it needs a yes/no outcome")
    settings = [read_settings(each, model.matrix, survey.table, traits) for each in asked]
    del survey  # a large file's cells would stay in memory beside the fit
    pa.default_memory_pool().release_unused()
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then refused as no better
        return summarize(model, model.fit(level, normal_errors=normal_errors), settings)
