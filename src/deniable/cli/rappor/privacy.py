from typing import Annotated

import typer

from deniable.cli.options import Html, Json, text_option
from deniable.cli.printing import forward, show


def command(
    context: typer.Context,
    params: Annotated[str | None, text_option("--params", "FILE", "RAPPOR's parameters.")] = None,
    definition: Annotated[
        str | None, text_option("--definition", "FILE", "Or a collection with bucket questions.")
    ] = None,
    question: Annotated[str | None, text_option("--question", "Q", "Which of them, if several.")] = None,
    reports: Annotated[str, typer.Option(metavar="N", help="Reports that an attacker can link.")] = "10",
    share: Annotated[str, typer.Option(metavar="X", help="The share who hold the value at stake.")] = "0.1",
    values: Annotated[int, typer.Option(metavar="N", help="Distinct values that one person reports.")] = 3,
    questions: Annotated[int, typer.Option(metavar="N", help="Questions that reveal the same fact.")] = 2,
    devices: Annotated[int, typer.Option(metavar="N", help="Devices that one person reports from.")] = 2,
    clients: Annotated[str, typer.Option(metavar="N", help="Honest clients.")] = "1000000",
    fake_clients: Annotated[
        str, typer.Option(metavar="N", help="Fakes that try to move an estimate.")
    ] = "1000",
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Explain what each kind of attacker can learn, or fake, under RAPPOR or a bucket question.

    \b
    Examples:
      deniable rappor privacy --params params.csv --reports 30 --share 0.05
      deniable rappor privacy --definition tool.toml --question version --clients 50000
    """
    from deniable.rappor.risk.api import privacy

    result = privacy(**forward(context))
    show(result, as_json, html)
