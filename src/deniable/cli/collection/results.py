from typing import Annotated

import typer

from deniable.cli.collection.shared import Name, Period, Question, Url, connect
from deniable.cli.options import Html, Json, text_option
from deniable.mechanisms.errors import InputError
from deniable.report.formats import visible


def command(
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
    from deniable.files.output import refuse_overwrite, write_text

    is_trend, admin = over_time or periods is not None, connect(url)
    if is_trend and (period or by):
        raise InputError("--over-time covers several periods, so it goes with neither --period nor --by")
    if question and not candidates:
        raise InputError("--question says which question --candidates is for")
    refuse_overwrite(html, candidates)
    if candidates is not None:
        admin.set_candidates(name, candidates, question)

    def render(view: str) -> str:
        return admin.render(
            name, "trend" if is_trend else "results", view, period=period, by=by, periods=periods
        )

    if html is not None:
        write_text(html, render("html"))
    print(render("json") if as_json else "\n".join(map(visible, render("text").split("\n"))))
