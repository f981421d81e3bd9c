"""R-style formulas that cannot run code.

formulaic hands whatever is inside a call to Python's `eval`. So the user's text never reaches it: every
column name and quoted string is swapped for an alias, and what is left must be arithmetic on aliases,
numbers and the functions in `_FUNCTIONS`.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from deniable.mechanisms.errors import InputError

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
ALIAS = re.compile(r"_[vs]\d+_")
_RANDOM = re.compile(r"(?:^|\+)\s*\(\s*1\s*\|\s*(`[^`]+`|[\w.]+)\s*\)(?=\s*(?:[-+]|$))")
_KEYWORDS = ("ref", "degree", "df", "raw")
_FACTORS = ("C", "factor", "relevel")
CURVES = ("poly", "bs")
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


def split_random(text: str) -> tuple[str, str | None]:
    """The predictors' side without its (1|id), and the column of that term."""
    match = _RANDOM.search(text)
    if match is None:
        return text, None
    return (text[: match.start()] + text[match.end() :]).strip().removeprefix("+") or "1", match[1].strip("`")


def list_names(text: str) -> list[str]:
    """The words of a formula that may name columns."""
    return [
        word for token in _TOKEN.finditer(text[:MAX_LENGTH]) if (word := token["name"] or token["quoted"])
    ]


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
        self.computed: set[str] = set()  # the columns that it does arithmetic on
        self.arm_terms: list[Any] = []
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
            raise InputError("a formula can have one random effect, an intercept, as in y ~ x + (1|id)")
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
                if not any(map(self._is_text, (node.left, *node.comparators))):
                    self.computed.update(self.columns_in(ast.unparse(node)))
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
            return bool(columns)
        if not any(map(self._is_text, ast.walk(call))):
            self.computed.update(columns)
        if call.func.id not in CURVES:
            return bool(columns) and not settings
        if not all(isinstance(s, ast.Constant) and s.value in range(MAX_DEGREE + 1) for s in settings):
            raise InputError(f"the formula's {call.func.id}() takes whole numbers up to {MAX_DEGREE}")
        return bool(columns)

    def cross_with(self, column: str) -> None:
        """Let every term differ by the levels of one more column."""
        (arm,) = formulaic.Formula([self.aliases.setdefault(column, f"_v{len(self.aliases)}_")])
        self.arm_terms = [arm if term == "1" else term * arm for term in self.terms]
        self.terms = formulaic.Formula([*self.terms, *self.arm_terms], _ordering="none")

    def columns_in(self, code: str) -> list[str]:
        found = ALIAS.findall(code)
        return [column for column, alias in self.aliases.items() if alias in found]

    def restore(self, code: str) -> str:
        """Code or a coefficient's name, in the user's words."""
        words = {alias: column for column, alias in self.aliases.items()}
        words |= {alias: f'"{text}"' for alias, text in self.strings.items()}
        code = code.replace(" ** ", "^").replace("[T.", "[")
        return ALIAS.sub(lambda match: words.get(match[0], match[0]), code)

    def evaluate(self, recipe: Any, frame: pd.DataFrame, output: str) -> Any:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
                context = {**_FUNCTIONS, **self.strings}
                return recipe.get_model_matrix(frame, context=context, na_action="ignore", output=output)
        except (FormulaicError, ValueError, TypeError, formulaic.errors.DataMismatchWarning) as error:
            cause = self.restore(str(error).splitlines()[0])
            if "ategorical" in cause:
                cause += " Arithmetic needs a column of numbers."
            raise InputError(f"the formula does not fit the data. {cause}") from None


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
