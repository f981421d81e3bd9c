import os
from importlib import resources
from pathlib import Path

from deniable.examples.data import make_files
from deniable.files.output import write_folder

_SHIPPED = ("exams.toml", "goals.toml", "params.csv")


def write_examples(folder: str | Path = "data") -> dict[str, bool]:
    """Write the made-up files that the guides use. Nobody in them is real.

    Args:
        folder: Where they go. It is made if need be, and a file that is already there is never replaced.

    Returns:
        Each file's name, with True if it was written and False if one of that name was kept.

    Examples:
        >>> write_examples("data")["students.csv"]
        True
    """
    shipped = resources.files(__package__)
    texts = make_files() | {name: shipped.joinpath(name).read_text("utf-8") for name in _SHIPPED}
    is_new = {name: not os.path.lexists(Path(folder, name)) for name in sorted(texts)}
    write_folder(folder, {name: text.encode() for name, text in texts.items() if is_new[name]})
    return is_new
