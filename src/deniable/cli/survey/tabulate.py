from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from deniable.cli.options import Html, Json, Output
from deniable.mechanisms.errors import InputError


class Format(StrEnum):
    TEXT = "text"
    LATEX = "latex"
    HTML = "html"


_BY_SUFFIX = {".tex": Format.LATEX, ".html": Format.HTML, ".htm": Format.HTML}


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Results saved with --json.")],
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="By default, what the name after -o implies."),
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A column's heading. Give one for each file.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="TERM=TEXT", help="Rename a row. May be repeated.")
    ] = None,
    caption: Annotated[str, typer.Option(metavar="TEXT", help="The table's title.")] = "",
    digits: Annotated[int, typer.Option(metavar="N", help="Decimal places.")] = 3,
    intervals: Annotated[bool, typer.Option("--intervals", help="Show these, not standard errors.")] = False,
    stars: Annotated[bool, typer.Option(help="Mark small p-values.")] = True,
    output: Output = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Put saved results side by side in a journal table: LaTeX, or HTML that pastes into Word.

    \b
    Example:
      deniable survey tabulate small.json full.json --name Small --name Full -o table.tex
    """
    from deniable import survey
    from deniable.files.output import refuse_overwrite, write_text

    if any("=" not in pair for pair in label or ()):
        raise InputError('write --label as TERM=TEXT, such as --label "age=Age in years"')
    if Path(output or "").suffix.lower() in (".doc", ".docx", ".pdf", ".xlsx"):
        raise InputError("write the table to a .tex file, or to an .html file to copy into Word")
    for target in (output, html):
        refuse_overwrite(target, *files)
    labels = {term.strip(): text.strip() for term, _, text in (pair.rpartition("=") for pair in label or ())}
    table = survey.tabulate(
        files, names=name, labels=labels, caption=caption, digits=digits, intervals=intervals, stars=stars
    )
    if html is not None:
        write_text(html, table.to_html())
    form = form or _BY_SUFFIX.get(Path(output or "").suffix.lower(), Format.TEXT)
    render = {Format.TEXT: table.summary, Format.LATEX: table.to_latex, Format.HTML: table.to_html}[form]
    write_text(output, (table.to_json() if as_json else render()).rstrip("\n") + "\n")
