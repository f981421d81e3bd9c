"""A study's arms in its regression. Techniques need not measure the same thing, so they are kept apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deniable.survey.data.responses import Responses
from deniable.survey.regression.formulas import Predictors
from deniable.survey.regression.model_matrix import is_discrete


@dataclass(frozen=True, eq=False)
class Arms:
    """`column` is the predictor that tells the arms apart, and `value` is its value in the reference arm."""

    reference: str
    column: str
    value: object


def label_arms(responses: Responses) -> "pd.Series[Any]":
    """Each row's arm, the randomized ones first. Rows that were asked directly are an arm in any case."""
    codes, names = responses.arm_codes, np.array(responses.arms)
    if codes.min() == codes.max():
        codes, names = responses.is_direct.astype(np.int64), np.array(["randomized", "direct"])
    used = np.flatnonzero(np.bincount(codes))
    order = used[np.argsort(np.bincount(codes, responses.is_direct)[used] > 0, kind="stable")]
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names))).cat.set_categories(names[order])


def separate_arms(
    arms: "pd.Series[Any]", name: str | None, frame: pd.DataFrame, own: Predictors, *others: Predictors
) -> Arms | None:
    """Unless a predictor tells the arms apart already, add them to `frame`, and cross all terms with them."""
    if len(arms.cat.categories) < 2:
        return None
    reference, codes = str(arms.cat.categories[0]), arms.cat.codes
    for column in own.aliases:
        is_factor = column == name or column in own.factors or is_discrete(frame[column])
        if is_factor and codes.groupby(frame[column], observed=True).nunique().max() == 1:
            values = frame[column][codes == 0].unique()
            return Arms(reference, column, values[0]) if len(values) == 1 else None
    name = name or "arm"
    while name in frame:
        name += "_"
    frame[name] = arms
    for predictors in (own, *others):
        predictors.cross_with(name)
    return Arms(reference, name, reference)
