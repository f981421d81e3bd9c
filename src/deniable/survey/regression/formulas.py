"""R-style formulas that cannot run code.

formulaic hands whatever is inside a call to Python's `eval`. So the user's text never reaches it: every
column name and quoted string is swapped for an alias, and what is left must be arithmetic on aliases,
numbers and the functions in `_FUNCTIONS`.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats

MAX_LENGTH = 5_000
MAX_COEFFICIENTS = 300
MAX_DEGREE = 12
_MAX_EXPANSION = 20_000  # terms before repeats are merged

_TOKEN = re.compile(
    r"""\s*(?:`(?P<quoted>[^`]+)`|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))"
    r"|(?P<call>[\w.]+)\s*(?=\()|(?P<keyword>[\w.]+)\s*=(?!=)|(?P<name>[\w.]+)"
    r"|(?P<sign>\*\*|%in%|[<>=!]=|[-+*/:^(),<>])|(?P<other>\S))"
)
_ALIAS = re.compile(r"_[vs]\d+_")
_KEYWORDS = ("ref", "degree", "df", "raw")
_FACTORS = ("C", "factor", "relevel")
_CURVES = ("poly", "bs")
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


def name_level(level: object) -> str:
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _as_factor(values: "pd.Series[Any]", ref: object = None) -> Any:
    levels = values.astype("category").cat.rename_categories(name_level)
    if ref is None:
        return transforms.C(levels)
    return transforms.C(levels, transforms.ContrastsRegistry.treatment(base=name_level(ref)))


_FUNCTIONS: dict[str, Any] = {
    "I": transforms.identity,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "center": transforms.center,
    "scale": transforms.scale,
    "poly": transforms.poly,
    "bs": transforms.basis_spline,
    **dict.fromkeys(_FACTORS, _as_factor),
}


def split_formula(formula: str) -> tuple[str, str]:
    """The outcome's column, and the predictors' side."""
    match = re.fullmatch(r"(`[^`]+`\s*|[^~`]+)~(.+)", formula.strip(), re.DOTALL)
    if not match:
        raise InputError('a formula has an outcome, ~ and predictors, such as "answer ~ age + female"')
    return match[1].strip().strip("`"), match[2]


class Predictors:
    """The right side of a formula. `find` turns a name as typed into the name of its column."""

    def __init__(self, text: str, find: Callable[[str], str] = str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the formula is longer than the limit of {MAX_LENGTH:,} characters")
        self.aliases: dict[str, str] = {}  # by column
        self.strings: dict[str, str] = {}  # by alias
        self.factors: set[str] = set()  # the columns that the formula itself makes categorical
        self.references: dict[str, str] = {}  # the base levels that it chooses
        self.compared: set[str] = set()
        code = " ".join(self._translate(token, find) for token in _TOKEN.finditer(text.strip()))
        code = code.replace("\0 ", "")
        try:
            if _count_terms(DefaultFormulaParser().get_ast(code)) > _MAX_EXPANSION:
                raise InputError(f"the formula has more than the limit of {MAX_COEFFICIENTS} coefficients")
            self.terms = formulaic.Formula(code)
            for factor in {factor for term in self.terms for factor in term.factors}:
                if factor.eval_method.name == "PYTHON":
                    self._check(ast.parse(factor.expr, mode="eval"))
                elif factor.expr != "1" and factor.expr not in self.aliases.values():
                    raise InputError(f"the formula's term {self.restore(factor.expr)} is not a column")
        except (FormulaicError, SyntaxError, RecursionError, MemoryError) as error:
            cause = self.restore(str(error).splitlines()[0]) if isinstance(error, FormulaicError) else ""
            raise InputError(
                f"the formula cannot be read. {cause} Join terms with +, and put a name that has spaces or "
                "signs in `backticks`.".replace("  ", " ")
            ) from None
        if not len(self.terms):
            raise InputError("the formula has no terms. For an intercept alone, write ~ 1")

    def _translate(self, token: re.Match[str], find: Callable[[str], str]) -> str:
        kind = str(token.lastgroup)
        word = token[kind]
        if kind == "name" and word in ("TRUE", "True", "FALSE", "False"):
            return str(word[0] == "T")
        if kind == "name" and word == ".":
            raise InputError("name each predictor in the formula: a dot for all other columns is not allowed")
        if kind in ("name", "quoted"):
            return self.aliases.setdefault(find(word), f"_v{len(self.aliases)}_")
        if kind == "text":
            self.strings[alias := f"_s{len(self.strings)}_"] = word[1:-1]
            return alias
        if kind == "call":
            if (name := word.removeprefix("np.").removeprefix("as.")) not in _FUNCTIONS:
                raise InputError(f"a formula cannot use {word[:40]}(). It may use: {', '.join(_FUNCTIONS)}")
            return name + "\0"  # marks that no space may come before the bracket
        if kind == "keyword" and word in _KEYWORDS:
            return word + "="
        if word == "|":
            raise InputError("a formula cannot have random effects (|). For grouped rows, use --cluster")
        if kind in ("keyword", "other"):
            raise InputError(
                f"a formula cannot hold {token[0].strip()[:40]!r}. "
                "Put a name that has spaces or signs in `backticks`."
            )
        return "**" if word == "^" else word

    def _check(self, tree: ast.AST) -> None:
        for node in ast.walk(tree):
            sound = isinstance(node, _SYNTAX)
            if isinstance(node, ast.Compare):
                self.compared.update(self.columns_in(ast.unparse(node)))
            elif isinstance(node, ast.BinOp):
                # Text times a number, or a power of whole numbers, could fill the memory.
                sound = not any(map(self._is_text, (node.left, node.right))) and (
                    not isinstance(node.op, ast.Pow) or bool(self.columns_in(ast.unparse(node.left)))
                )
            elif isinstance(node, ast.Call):
                sound = self._check_call(node)
            if not sound:
                raise InputError(f"the formula cannot work out {self.restore(ast.unparse(tree))}")

    def _is_text(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self.strings

    def _check_call(self, call: ast.Call) -> bool:
        if not isinstance(call.func, ast.Name) or not call.args:
            return False
        columns = self.columns_in(ast.unparse(call.args[0]))
        settings = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        if call.func.id in _FACTORS:
            self.factors.update(columns)
            for setting in settings:
                level = self.strings.get(ast.unparse(setting), ast.unparse(setting))
                self.references |= dict.fromkeys(columns, level)
        elif call.func.id not in _CURVES:
            return bool(columns) and not settings
        elif not all(isinstance(s, ast.Constant) and s.value in range(MAX_DEGREE + 1) for s in settings):
            raise InputError(f"the formula's {call.func.id}() takes whole numbers up to {MAX_DEGREE}")
        return bool(columns)

    def columns_in(self, code: str) -> list[str]:
        found = _ALIAS.findall(code)
        return [column for column, alias in self.aliases.items() if alias in found]

    def restore(self, code: str) -> str:
        """Code or a coefficient's name, in the user's words."""
        words = {alias: column for column, alias in self.aliases.items()}
        words |= {alias: f'"{text}"' for alias, text in self.strings.items()}
        code = code.replace(" ** ", "^").replace("[T.", "[")
        return _ALIAS.sub(lambda match: words.get(match[0], match[0]), code)

    def build(self, columns: Mapping[str, Any]) -> "ModelMatrix":
        """The model matrix of columns that hold floats or categories, with nothing missing."""
        frame = pd.DataFrame({alias: columns[column] for column, alias in self.aliases.items()})
        frame = frame.reindex(range(len(next(iter(columns.values())))))
        self._refuse_too_wide(frame)
        matrix = self.evaluate(self.terms, frame)
        spec = matrix.model_spec
        return ModelMatrix(
            self, frame, spec, _to_floats(matrix, self), [*map(self.restore, spec.column_names)]
        )

    def _refuse_too_wide(self, frame: pd.DataFrame) -> None:
        levels = {
            column: frame[alias].nunique()
            for column, alias in self.aliases.items()
            if column in self.factors or frame[alias].dtype == "category"
        }
        for column in (column for column, count in levels.items() if count == 1):
            raise InputError(f"{column} is the same in every row used. Take it out of the formula.")

        def count_columns(code: str) -> int:
            curve = (
                max(map(int, re.findall(r"\b\d\d?\b", code)), default=3) if code.startswith(_CURVES) else 1
            )
            return curve * math.prod(levels.get(column, 2) - 1 for column in self.columns_in(code))

        width = sum(math.prod(count_columns(factor.expr) for factor in term.factors) for term in self.terms)
        if width > MAX_COEFFICIENTS:
            most = "".join(f"; {c} has {n:,} different values" for c, n in levels.items() if n > 20)
            raise InputError(f"the formula has more than the limit of {MAX_COEFFICIENTS} coefficients{most}")

    def evaluate(self, recipe: Any, frame: pd.DataFrame) -> Any:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
                context = {**_FUNCTIONS, **self.strings}
                return recipe.get_model_matrix(frame, context=context, na_action="ignore", output="numpy")
        except (FormulaicError, ValueError, TypeError, formulaic.errors.DataMismatchWarning) as error:
            cause = self.restore(str(error).splitlines()[0])
            if "ategorical" in cause:
                cause += " Arithmetic needs a column of numbers."
            raise InputError(f"the formula does not fit the data. {cause}") from None


@dataclass(frozen=True)
class ModelMatrix:
    predictors: Predictors
    frame: pd.DataFrame
    spec: Any  # formulaic's record of the levels, centres and knots, so that new rows are coded alike
    values: Floats
    names: Sequence[str]

    @property
    def places(self) -> dict[str, list[int]]:
        """The coefficients of each term: several for a factor or a curve."""
        return {
            "Intercept"
            if term == "1"
            else self.predictors.restore(":".join(f.expr for f in term.factors)): at
            for term, at in self.spec.term_indices.items()
            if at
        }

    def column(self, name: str) -> "pd.Series[Any]":
        return self.frame[self.predictors.aliases[name]]

    def recode(self, changes: Mapping[str, Any]) -> tuple[list[int], Floats]:
        """Which columns of the matrix differ when these variables take other values, and what they become."""
        aliases = {self.predictors.aliases[name]: value for name, value in changes.items()}
        terms = [term for term in self.spec.terms if aliases.keys() & set(_ALIAS.findall(str(term)))]
        if not terms:
            return [], self.values[:, :0]
        frame = self.frame.assign(
            **{a: pd.Series(value, self.frame.index, self.frame[a].dtype) for a, value in aliases.items()}
        )
        part = self.spec.subset(terms)
        places = [self.spec.column_indices[name] for name in part.column_names]
        return places, _to_floats(self.predictors.evaluate(part, frame), self.predictors)

    def with_values(self, changes: Mapping[str, Any]) -> Floats:
        values = self.values.copy(order="F")
        places, columns = self.recode(changes)
        values[:, places] = columns
        return values


def _to_floats(matrix: Any, predictors: Predictors) -> Floats:
    values = np.asfortranarray(matrix, float)
    for name, bad in zip(matrix.model_spec.column_names, (~np.isfinite(values)).sum(axis=0), strict=True):
        if bad:
            raise InputError(
                f"{predictors.restore(name)} is not a finite number in {bad:,} of the rows, as with the log "
                "of 0. Change the term, or leave those rows out with --where."
            )
    return values


def _count_terms(node: Any) -> float:
    """At least as many terms as the parser will make of this part of a formula."""
    if not hasattr(node, "operator"):
        return 1
    sizes, sign = [_count_terms(part) for part in node.args], node.operator.symbol
    if sign == "**":
        power = str(getattr(node.args[1], "token", ""))
        if not power.isdigit() or not 1 <= int(power[:3]) <= MAX_DEGREE:
            raise InputError("in a formula, (a + b)^2 crosses terms. For a power of a number, write I(a^2)")
        if not hasattr(node.args[0], "operator"):
            raise InputError("in a formula, a^2 is just a. For the square of a number, write I(a^2)")
        return float(min(sizes[0], _MAX_EXPANSION + 1) ** int(power))
    return sum(sizes) if sign in "+-" else math.prod(sizes) + sum(sizes) * (sign != ":")
