from typing import Annotated

import typer

from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, show


def command(
    context: typer.Context,
    clients: Annotated[str | None, text_option("--clients", "N", "How many will report in a period.")] = None,
    candidates: Annotated[
        str | None, text_option("--candidates", "N", "How many values you will look for.")
    ] = None,
    share: Annotated[str | None, text_option("--share", "X", "The smallest share that matters.")] = None,
    window: Annotated[int, typer.Option(metavar="N", help="How many periods you will pool.")] = 1,
    epsilon_one: Annotated[
        str | None, text_option("--epsilon-one", "E", "The ceiling for one report.")
    ] = None,
    epsilon_infinity: Annotated[
        str | None, text_option("--epsilon-infinity", "E", "The ceiling for all reports of one value.")
    ] = None,
    epsilon: Annotated[
        str | None, text_option("--epsilon", "E", "The ceiling, if each client reports once.")
    ] = None,
    open_list: Annotated[
        bool, typer.Option("--open-list", help="Candidates may be added after collection.")
    ] = False,
    discover: Annotated[
        bool, typer.Option("--discover", help="Plan for finding values with no list.")
    ] = False,
    max_bytes: Annotated[
        str | None, text_option("--max-bytes", "N", "Where those are cut. 24 by default.")
    ] = None,
    params: Annotated[str | None, text_option("--params", "FILE", "Judge these parameters.")] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write the params file.")
    ] = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Choose parameters, and predict their error and the clients needed.

    \b
    Example:
      deniable rappor plan --clients 1000000 --candidates 5000 --share 0.01 \\
        --epsilon-one 1.1 --epsilon-infinity 4.4 -o params.csv
    """
    from deniable.rappor.planning.api import plan

    result = plan(**forward(context))
    if output != "-":
        show(result, as_json, html)
