"""Who has the trait: regression with a randomized outcome, randomized predictors, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from deniable.files.tables.cells import fold, list_values, parse_number, quote
from deniable.files.tables.reader import DataTable, TableSource
from deniable.mechanisms.errors import InputError
from deniable.report.result import Caveat
from deniable.survey.data.coding import code_numbers
from deniable.survey.data.layout import Given, Layout, as_labels
from deniable.survey.data.loader import CompleteRows, load_survey
from deniable.survey.data.sampling import SampleColumns, SingleCluster
from deniable.survey.designs.base import Design, explain_same
from deniable.survey.designs.specs import DesignSpec, load_design
from deniable.survey.estimation.rows import Privacy
from deniable.survey.regression import hidden
from deniable.survey.regression.basis import Basis
from deniable.survey.regression.fit import Fit, list_hypotheses
from deniable.survey.regression.formulas import ModelMatrix, Predictors, name_level, split_formula
from deniable.survey.regression.inference import Row
from deniable.survey.regression.items import Amount, Trait, describe_item, read_item
from deniable.survey.regression.linear import fit_linear, fit_two_groups
from deniable.survey.regression.logistic import average_posterior, fit_logistic
from deniable.survey.regression.margins import Margins
from deniable.survey.regression.result import RegressionResult
from deniable.survey.regression.rows import (
    MarginalEffect,
    ModelEstimate,
    ModelParameter,
    Prediction,
    Term,
    TermTest,
)

Settings = str | Mapping[str, object]  # "age=30,female=1"


def regress(
    data: TableSource,
    formula: str,
    *,
    design: DesignSpec,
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
    direct: Given = None,
    direct_column: str | None = None,
    direct_yes: Given = None,
    second_column: str | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> RegressionResult:
    """Regress the true answers on predictors: logistic for a yes/no outcome, and linear for a number.

    Args:
        data: A file's path, a DataFrame, or a mapping of columns.
        formula: The model as in R, such as "cheated ~ hours + year".
        design: How the outcome was randomized, such as "crosswise:p=1/4". It may be "direct".
        randomized: The design of each yes/no predictor that was randomized, by its column.
        trait_formula: What predicts the randomized predictors. By default it is the formula's other terms.
        normal_errors: Whether to fit a number on randomized predictors by likelihood, and not by moments.
        versus: A smaller model, to test what the formula adds to it.
        predict: Values at which to give the prevalence, as "hours=10,year=Third" or a mapping, or several.
        yes: The values that mean yes, unless they are Yes, TRUE or 1. In a crosswise design, yes is "same".
        no: The values that mean no.
        missing: Values that mean no answer, each alone or as "COLUMN=VALUE".
        valid: Numbers such as 999 that look like codes for no answer, but are real.
        predictor_yes: The values that mean yes in the randomized predictors.
        where: A condition for the rows to use, such as "age >= 18". The others stay in the sample design.
        weights: The column of sampling weights.
        strata: The column of strata.
        cluster: The column of first-stage clusters.
        single_cluster: What to do with a stratum that holds one cluster: "refuse", "center" it on the overall
            mean, or treat it as drawn with "certainty".
        group: The column that assigns each row to one of a design's two groups.
        groups: The labels of groups 1 and 2, unless they are 1 and 2.
        arm: The column that says by which technique each row was asked.
        direct: The label of the arm that was asked directly.
        direct_column: The direct arm's answers, if they have a column of their own.
        direct_yes: The values that mean yes in the direct arm.
        second_column: The outcome's second answer, or the column of its second group.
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
    name, right = split_formula(formula)
    loaded, sample = (
        load_design(design),
        SampleColumns(weights, strata, cluster, single_cluster=single_cluster),
    )
    if not isinstance(randomized, Mapping | None):
        raise InputError('randomized must give each column its design, as in {"cheated": "two-coin"}')
    designs = {column: load_design(spec) for column, spec in (randomized or {}).items()}
    outcomes = [name, *as_labels(second_column)]
    layout = Layout(columns=outcomes, yes=yes, no=no, valid=valid, group=group, groups=groups)
    layout = replace(layout, arm=arm, direct=direct, direct_column=direct_column, direct_yes=direct_yes)
    answers = [*layout.answers, *designs]
    survey = load_survey(
        data,
        answers,
        layout.names,
        sample=sample,
        missing=missing,
        where=where,
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
    )
    table, excluded = survey.table, survey.excluded
    layout, own_layouts = _share_layout(layout, loaded, designs, predictor_yes)
    outcome, predictors = (
        describe_item(read_item(table, replace(layout, design=loaded))),
        Predictors(right, table.find),
    )
    if outcome.column in predictors.aliases:
        raise InputError(f"{quote(outcome.column)} is the outcome, so it cannot be a predictor too")

    traits = {}
    for column, each in designs.items():
        trait = describe_item(read_item(table, replace(own_layouts[column], design=each)))
        if not isinstance(trait, Trait) or trait.column not in predictors.aliases:
            raise InputError(f"--randomized {quote(column)} must be a yes/no predictor in the formula")
        traits[trait.column] = trait
    if len(traits) > hidden.MAX_PREDICTORS or (not traits and (trait_formula or normal_errors)):
        raise InputError(
            f"--trait-formula and --normal-errors need --randomized, at most {hidden.MAX_PREDICTORS} times"
        )
    others = None if trait_formula is None else Predictors(trait_formula.rpartition("~")[2], table.find)

    names = [*predictors.aliases, *(others.aliases if others else ())]
    frame = _read_covariates(table, [x for x in dict.fromkeys(names) if x not in traits], valid)
    blanks = {item.column: item.blank for item in (outcome, *traits.values())}
    rows = survey.keep_complete(blanks | {x: frame[x].isna().to_numpy() for x in frame.columns})
    columns = {x: _drop_unused_levels(frame[x][rows.kept]) for x in frame.columns}
    columns |= {item.column: np.zeros(rows.kept.sum()) for item in (outcome, *traits.values())}

    smaller = None if versus is None else Predictors(versus.rpartition("~")[2], table.find)
    if smaller is not None and not smaller.aliases.keys() <= predictors.aliases.keys():
        raise InputError("--versus must be a smaller model than the formula, and contained in it")
    model = _Model(
        predictors.build(columns), outcome, traits, rows, smaller.build(columns) if smaller else None
    )
    fit, more = model.fit(others.build(columns) if others else None, normal_errors)
    settings = [predict] if isinstance(predict, str | Mapping) else list(predict or ())
    if isinstance(outcome, Trait):
        more |= model.average(fit, [_read_settings(each, model.matrix, table) for each in settings])
    elif settings:
        raise InputError("--predict gives a prevalence, so it needs a yes/no outcome")

    clusters = None if cluster is None else rows.sampling.used_units
    notes = [*table.notes, *rows.describe(), *explain_same([loaded, *designs.values()])]
    if isinstance(outcome, Trait):
        notes.append("Coefficients are in log-odds of the true answer.")
    warnings = []
    if fit.on_edge:
        text = "The design's unknown rate was fitted at 0 or 1. The model may not fit, and errors are rough."
        warnings.append(Caveat("rate-on-edge", text))
    if clusters is not None and clusters < 15:
        warnings.append(
            Caveat("few-clusters", f"With only {clusters} clusters, the standard errors are rough.")
        )
    return RegressionResult(
        n=int(rows.kept.sum()),
        missing=rows.missing,
        excluded=excluded,
        dropped=rows.dropped,
        outcome=outcome.column,
        model="logistic" if isinstance(outcome, Trait) else "linear",
        design=loaded.spec,
        randomized={column: each.spec for column, each in designs.items()},
        privacy=Privacy(epsilon=loaded.epsilon),
        clusters=clusters,
        robust=fit.uncertainty.influence is not None,
        log_likelihood=fit.log_likelihood,
        terms=tuple(Term(**row) for row in fit.describe_terms(fit.basis)),
        parameters=tuple(ModelParameter(**row) for row in fit.parameters),
        tests=tuple(TermTest(**row) for row in fit.tests),
        notes=tuple(notes),
        warnings=tuple(warnings),
        **more,
    )


def _share_layout(
    given: Layout, outcome: Design, predictors: Mapping[str, Design], predictor_yes: Given
) -> tuple[Layout, dict[str, Layout]]:
    """The outcome's layout and each predictor's. The groups and the direct arm hold for all that
    have them.
    """
    if not predictors:
        return given, {}
    if given.direct_column is not None and len(predictors) + (not outcome.is_direct) > 1:
        raise InputError("--direct-column can serve only one randomized column. Use --arm and --direct.")

    def fit(layout: Layout, design: Design) -> Layout:
        if design.is_direct:
            return Layout(columns=layout.columns, yes=layout.yes, no=layout.no, valid=layout.valid)
        if design.group_count == 2:
            return layout
        return replace(
            layout, group=None, arm=layout.arm or (layout.group if as_labels(layout.direct) else None)
        )

    own = replace(given, yes=predictor_yes, no=None)
    return fit(given, outcome), {
        x: fit(replace(own, columns=[x]), design) for x, design in predictors.items()
    }


def _read_covariates(table: DataTable, names: list[str], valid: Given) -> pd.DataFrame:
    columns = {
        name: code_numbers(table, name, valid)
        if table.is_mostly_numeric(name)
        else table.labels(name).to_categorical()
        for name in names
    }
    return pd.DataFrame(columns, index=table.lines)


def _drop_unused_levels(column: "pd.Series[Any]") -> Any:
    return column.cat.remove_unused_categories().array if column.dtype == "category" else column.to_numpy()


@dataclass(frozen=True, eq=False)
class _Model:
    matrix: ModelMatrix
    outcome: Trait | Amount
    traits: Mapping[str, Trait]
    rows: CompleteRows
    smaller: ModelMatrix | None

    def fit(self, for_traits: ModelMatrix | None, normal_errors: bool) -> tuple[Fit, Row]:
        outcome, kept, sampling = self.outcome, self.rows.kept, self.rows.sampling
        if self.traits:
            return self._fit_hidden(for_traits, normal_errors)
        basis = Basis.of(self.matrix.values, self.matrix.names)
        hypotheses = list_hypotheses(self.matrix, basis, self.smaller.values if self.smaller else None)
        if isinstance(outcome, Trait):
            fit = fit_logistic(basis, evidence := outcome.evidence(kept), sampling, hypotheses)
            return fit, {"mean_posterior": average_posterior(fit, evidence)}
        if outcome.truthful is not None:
            return fit_two_groups(
                basis, outcome.scores(kept), outcome.truthful[kept], sampling, hypotheses
            ), {}
        return fit_linear(
            basis, [(basis.columns, np.ones(kept.sum()))], outcome.scores(kept), sampling, hypotheses
        ), {}

    def _fit_hidden(self, for_traits: ModelMatrix | None, normal_errors: bool) -> tuple[Fit, Row]:
        outcome, kept, sampling, names = self.outcome, self.rows.kept, self.rows.sampling, list(self.traits)
        states = hidden.States.of(self.matrix, names)
        smaller = hidden.stack_states(self.smaller, names) if self.smaller else None
        hypotheses = list_hypotheses(self.matrix, states.basis, smaller)
        if isinstance(outcome, Amount) and outcome.truthful is not None:
            raise InputError("an outcome with an unknown unrelated mean cannot have randomized predictors")
        if isinstance(outcome, Amount) and not normal_errors:
            if for_traits is not None or any(trait.unknown for trait in self.traits.values()):
                raise InputError(
                    "with a numeric outcome, --trait-formula and two-group predictors need --normal-errors"
                )
            scores = [trait.scores(kept) for trait in self.traits.values()]
            return hidden.fit_by_moments(states, scores, outcome.scores(kept), sampling, hypotheses), {}

        if for_traits is None:  # leaving out a covariate that goes with the trait would bias the fit
            by_state = states.stacked.reshape(len(states.truths), -1, len(self.matrix.names))
            places = np.flatnonzero((by_state == by_state[0]).all(axis=(0, 1))).tolist()
            values, terms = self.matrix.values[:, places], [self.matrix.names[place] for place in places]
        elif for_traits.predictors.aliases.keys() & {outcome.column, *names}:
            raise InputError("--trait-formula can hold neither the outcome nor a randomized predictor")
        else:
            values, terms = for_traits.values, list(for_traits.names)
        trait_basis = Basis.of(values, terms) if terms else Basis.of(np.ones((kept.sum(), 1)), ["Intercept"])
        evidence = [trait.evidence(kept) for trait in self.traits.values()]
        seen = outcome.evidence(kept) if isinstance(outcome, Trait) else outcome.scores(kept)
        fit, trait_terms = hidden.fit_by_likelihood(states, evidence, trait_basis, seen, sampling, hypotheses)
        return fit, {"trait_terms": tuple(Term(**row) for row in trait_terms)}

    def average(self, fit: Fit, settings: Sequence[Mapping[str, Any]]) -> Row:
        """The fit on the scale of shares. A hidden predictor can be set, but not left as it is."""
        margins = Margins(self.matrix, fit)
        if any(self.traits.keys() - each.keys() for each in settings):
            raise InputError(f"--predict must set each randomized predictor: {list_values(self.traits)}")
        asked = [
            {"at": ", ".join(f"{k} = {name_level(v)}" for k, v in each.items()), **margins.predict(each)}
            for each in settings
        ]
        if not self.traits:
            effects, levels = margins.summarize()
            return {
                "prevalence": ModelEstimate(**margins.predict({})),
                "marginal_effects": tuple(MarginalEffect(**row) for row in effects),
                "predictions": tuple(Prediction(**row) for row in (*asked, *levels)),
            }
        effects = [
            {"variable": name, "change": "yes against no", **margins.contrast(name, 1.0, 0.0)}
            for name in self.traits
            if len(self.traits) == 1
        ]
        return {
            "marginal_effects": tuple(MarginalEffect(**row) for row in effects),
            "predictions": tuple(Prediction(**row) for row in asked),
        }


def _read_settings(settings: Settings, matrix: ModelMatrix, table: DataTable) -> dict[str, Any]:
    if isinstance(settings, str):
        settings = {
            name.strip(" `"): value.strip()
            for name, _, value in (x.partition("=") for x in settings.split(","))
        }
    chosen: dict[str, Any] = {}
    for typed, value in settings.items():
        if (name := table.find(typed)) not in matrix.predictors.aliases:
            raise InputError(f"--predict sets {quote(name)}, which is not in the formula")
        column, text = matrix.column(name), fold(value)
        if column.dtype == "category":
            chosen[name] = {fold(level): level for level in column.cat.categories}.get(text)
        else:
            chosen[name] = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}.get(text, parse_number(text))
        if chosen[name] is None:
            wanted = (
                f"one of {list_values(column.cat.categories)}" if column.dtype == "category" else "a number"
            )
            raise InputError(f"--predict: {quote(name)} must be {wanted}, as in --predict age=30,female=1")
    return chosen
