import typer

from deniable.cli.options import DefinitionFile, Html, Json
from deniable.cli.printing import forward, show


def command(
    context: typer.Context, definition: DefinitionFile, as_json: Json = False, html: Html = None
) -> None:
    """Write a collection's one-page privacy statement, for an ethics board or a review.

    \b
    Example:
      deniable statement exams.toml --html statement.html
    """
    from deniable.collector.statement import write_statement

    show(write_statement(**forward(context)), as_json, html)
