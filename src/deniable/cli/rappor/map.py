from typing import Annotated

import typer

from deniable.cli.options import Output, ParamsFile
from deniable.cli.printing import progress


def command(
    candidates: Annotated[str, typer.Argument(help="The values to look for, one a line.")],
    params: ParamsFile,
    output: Output = None,
) -> None:
    """Hash candidates into a map, which decode can read in their place.

    Example: deniable rappor map candidates.txt --params params.csv -o map.csv
    """
    from deniable.files.output import refuse_overwrite, write_text
    from deniable.files.rappor.maps import format_map
    from deniable.rappor.mapping import map_candidates

    refuse_overwrite(output, candidates, params)
    with progress("Hashing"):
        text = format_map(map_candidates(candidates, params))
    write_text(output, text)
