from typing import Annotated

import typer

from deniable.cli.collection.shared import Name, Period, Question, Url, connect
from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, show


def command(
    context: typer.Context,
    name: Name,
    period: Period = None,
    over_time: Annotated[bool, typer.Option("--over-time", help="Show each of the latest periods.")] = False,
    periods: Annotated[int | None, text_option("--periods", "N", "How many of them. 30 by default.")] = None,
    by: Annotated[
        str | None, text_option("--by", "Q", "A direct question, whose answers make subgroups.")
    ] = None,
    candidates: Annotated[
        str | None, text_option("--candidates", "FILE", "Look for these values, now and from now on.")
    ] = None,
    question: Question = None,
    url: Url = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Show the results for one period, or over time.

    \b
    Example:
      deniable collection results homepages --candidates sites.txt --over-time
    """
    arguments = forward(context)
    show(connect(arguments.pop("url")).results(**arguments), as_json, html)
