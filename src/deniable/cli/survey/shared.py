"""Options that the survey commands share."""

from typing import Annotated, Literal

import typer

from deniable.cli.options import text_option
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError

_FILE = typer.Argument(
    metavar="FILE", show_default=False, help="CSV, TSV, xlsx, Parquet, SPSS or Stata; - is standard input."
)
File = Annotated[str, _FILE]
OptionalFile = Annotated[str | None, _FILE]
Column = Annotated[str | None, text_option("--column", "C", "The column of answers.")]
Categories = Annotated[
    list[str] | None,
    text_option(
        "--categories", "A,B,C", "The answers of a design with several. Repeat it if they hold commas."
    ),
]
Yes = Annotated[
    list[str] | None, text_option("--yes", "LABEL", "The value that means yes (crosswise: same).")
]
No = Annotated[list[str] | None, text_option("--no", "LABEL", "The value that means no.")]
Missing = Annotated[
    list[str] | None,
    text_option("--missing", "LABEL", "A value, or C=VALUE, that means no answer. Repeat for several."),
]
Valid = Annotated[
    list[str] | None, text_option("--valid", "VALUE", "A value such as 999 or NA that is a real answer.")
]
Where = Annotated[
    str | None, text_option("--where", "EXPR", "Use only these rows: \"age >= 18 and year != 'First'\".")
]
Group = Annotated[str | None, text_option("--group", "C", "The column of groups, for a two-group design.")]
Groups = Annotated[
    str | None, text_option("--groups", "A,B", "The labels of groups 1 and 2, unless they are 1 and 2.")
]
Weights = Annotated[str | None, text_option("--weights", "C", "The column of sampling weights.")]
Strata = Annotated[str | None, text_option("--strata", "C", "The column of strata.")]
Cluster = Annotated[str | None, text_option("--cluster", "C", "The column of first-stage clusters.")]
Sheet = Annotated[str | None, text_option("--sheet", "NAME", "The worksheet, if several could be meant.")]
Decimal = Annotated[
    str | None, text_option("--decimal", ".|,", "The decimal mark, if the file leaves it open.")
]
Columns = Annotated[
    list[str] | None,
    text_option("--column", "C", "The column of answers. Twice for two answers or two groups."),
]
Arm = Annotated[str | None, text_option("--arm", "C", "The column that says how each person was asked.")]
Direct = Annotated[list[str] | None, text_option("--direct", "LABEL", "The arm that was asked directly.")]
DirectColumn = Annotated[
    str | None,
    text_option("--direct-column", "C", "The direct arm's answers, if they have their own column."),
]
DirectYes = Annotated[
    list[str] | None, text_option("--direct-yes", "LABEL", "What means yes in the direct arm.")
]
OptionalDesign = Annotated[
    str | None,
    text_option(
        "--design", "SPEC", "How answers were randomized: two-coin, crosswise:p=1/4, crosswise:p=@C, …"
    ),
]
DesignColumn = Annotated[
    str | None, text_option("--design-column", "C", "The column of each row's own spec.")
]
ArmDesign = Annotated[
    list[str] | None, text_option("--arm-design", "LABEL=SPEC", "One arm's design. Repeat for each arm.")
]
Anchor = Annotated[str | None, text_option("--anchor", "C", "A crosswise question that is true of nobody.")]
AnchorRate = Annotated[
    list[str] | None,
    text_option(
        "--anchor-rate", "P", "The yes-rate of the anchor's harmless question, or each group's, or @C."
    ),
]
SingleCluster = Annotated[
    Literal["refuse", "center", "certainty"],
    typer.Option("--single-cluster", help="What to do with a stratum that holds one cluster."),
]
Level = Annotated[float, typer.Option("--level", metavar="L", help="The confidence level of intervals.")]
Encoding = Annotated[
    str | None, text_option("--encoding", "NAME", "The file's encoding, if not UTF-8: cp1252, …")
]
Alpha = Annotated[
    str | None, text_option("--alpha", "A", "The probability of a false alarm. 0.05 by default.")
]
AlphaLevel = Annotated[str | None, text_option("--level", "L", "Or the confidence level, 1 − alpha.")]


def pair_designs(pairs: list[str] | None, name: str) -> dict[str, str]:
    """The NAME=SPEC pairs given to the argument `name`."""
    designs = {label: spec for label, _, spec in (pair.partition("=") for pair in pairs or ())}
    if not all(designs.values()) or len(designs) < len(pairs or ()):
        raise InputError(f"give each name once, with its design, as in {argument(name, 'NAME=two-coin')}")
    return designs
