"""Writes the reference pages that come from the code: `python -m tools.reference`.

They are committed, so that they can be read in the repository, and a test fails when one is stale.
"""

import dataclasses
import inspect
import re
import textwrap
import typing
from importlib import import_module
from pathlib import Path

import typer

from deniable import PUBLIC_MODULES, cli
from deniable.cli.main import build_group
from deniable.report.result import Caveat, Result
from deniable.report.serialization import INTERNAL
from deniable.report.warning_codes import WARNING_CODES

FOLDER = Path(__file__).parent.parent / "docs/reference"
NOTICE = "<!-- Generated from the code by `make docs`. Change the code, and not this page. -->"
MODULES = [import_module(f"deniable.{name}") for name in (*PUBLIC_MODULES, "collector.admin")]

COMMANDS_INTRODUCTION = """\
This page lists every command with its options, as `--help` does. In a value's name, C stands for a column and
SPEC for a [design](designs.md). The analyses are also [Python functions](python.md) with the same options.

A command exits with status 0 when it has a result, even one with [warnings](warnings.md). Bad input gives
status 2 and one message. An output file is written whole or not at all."""

WARNINGS_INTRODUCTION = """\
A warning is a reason to doubt a result. Its wording may change, but its code never does, so a program should
test the code. In JSON, `warning_codes` has a code for each entry of `warnings`. In Python, each of a result's
`warnings` is a string with the attribute `code`."""

PYTHON_INTRODUCTION = """\
Each analysis is a function with the same options as its [command](commands.md), and returns a typed result.
Bad input raises `deniable.InputError`, which is a `ValueError`. Each module has a page of its own, with its
functions first and then its classes. The classes below describe what all results have in common."""


def wrap(text, indent=""):
    words = " ".join(text.split())
    return textwrap.fill(words, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def escape(text):
    """Prose from the code, in which only backticks are markup."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = (re.sub(r"([*\[\\])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2])
    return "".join(parts)


def write_list(entries):
    return "\n".join(wrap(f"- {term}: {escape(text)}", "  ") for term, text in entries)


def describe_option(option):
    value = "" if getattr(option, "is_flag", False) else option.metavar or ""
    if choices := getattr(option.type, "choices", ()):
        value = "|".join(choices)
    flags = [*option.opts, *option.secondary_opts] if option.param_type_name == "option" else []
    text = option.help
    if option.required:
        text += " Required."
    elif option.default not in (None, "", ()) and not isinstance(option.default, bool):
        text += f" The default is `{option.default}`."
    elif option.default is True:
        text += " It is on by default."
    if option.envvar:
        text += f" It can also be set by `{option.envvar}`."
    return f"`{' '.join(filter(None, [', '.join(flags), value]))}`", text


def describe_command(name, command):
    text, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    yield f"{'#' * len(name.split())} {name}"
    yield from (wrap(escape(paragraph)) for paragraph in text.strip().split("\n\n"))
    if hasattr(command, "commands"):
        for word, each in sorted(command.commands.items()):
            yield from describe_command(f"{name} {word}", each)
        return
    label, _, lines = examples.partition("\n")
    yield from (label, f"```bash\n{textwrap.dedent(lines)}\n```")
    yield write_list(map(describe_option, command.params))


def write_commands():
    yield from ("# Commands", COMMANDS_INTRODUCTION)
    for name, command in sorted(typer.main.get_command(build_group(cli)).commands.items()):
        yield from describe_command(f"deniable {name}", command)


def write_warnings():
    yield from ("# Warning codes", WARNINGS_INTRODUCTION)
    yield write_list((f"`{code}`", meaning) for code, meaning in sorted(WARNING_CODES.items()))


def read_docstring(thing):
    """The sections of a Google-style docstring by their headings. The opening prose is under ""."""
    opening, *rest = re.split(r"^([A-Z]\w+):\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return {"": opening} | dict(zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True))


def read_entries(section):
    return dict(re.findall(r"^\**(\w+): (.*(?:\n .*)*)", section, re.MULTILINE))


def spell_type(hint):
    # A field is typed `X | Any` where it may be None, so that callers need no check.
    return re.sub(r"\| Any$", "| None", re.sub(r"\b(\w+\.)+(?=\w)", "", inspect.formatannotation(hint)))


def link_classes(hint, module):
    """Links to the public classes that a type mentions."""
    public = {name: getattr(module, name) for name in module.__all__}
    if names := [name for name, each in public.items() if each is hint]:
        return [f"[{names[0]}](#class-{names[0].lower()})"]
    return [link for part in typing.get_args(hint) for link in link_classes(part, module)]


def write_signature(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    call = re.sub(r"<function (\w+) .*?>", r"\1", f"{name}{bare}")
    return f"```py\n{wrap(call, '    ')}\n```"


def describe_docstring(sections, returned=()):
    yield from (wrap(escape(paragraph)) for paragraph in sections[""].strip().split("\n\n"))
    yield write_list((f"`{name}`", text) for name, text in read_entries(sections.get("Args", "")).items())
    for heading in ("Returns", "Raises"):
        if heading in sections:
            classes = f" {' or '.join(returned)}" if returned and heading == "Returns" else ""
            yield wrap(f"**{heading}**{classes}: {escape(sections[heading])}")
    if "Examples" in sections:
        yield f"```pycon\n{sections['Examples'].strip()}\n```"


def describe_function(name, function, module, level="##"):
    yield f"{level} {name}"
    yield write_signature(name.rpartition(".")[2], function)
    returned = link_classes(inspect.signature(function).return_annotation, module)
    yield from describe_docstring(read_docstring(function), returned)


def list_fields(kind):
    """Each field with its type and its explanation, which a base class may give."""
    explained = {}
    for base in reversed(kind.__mro__):
        explained |= read_entries(read_docstring(base).get("Attributes", ""))
    if dataclasses.is_dataclass(kind):
        explained = {
            field.name: explained[field.name]
            for field in dataclasses.fields(kind)
            if field.metadata != INTERNAL and field.name in explained
        }
    hints = typing.get_type_hints(kind)
    return [(name, hints.get(name), text) for name, text in explained.items()]


def describe_class(name, kind, module):
    sections = read_docstring(kind)
    yield f"## class {name}"  # the word keeps its anchor apart from that of a function of the same name
    if "Args" in sections:
        yield write_signature(name, kind)
    yield from describe_docstring(sections)
    fields = list_fields(kind)
    if issubclass(kind, Result) and kind is not Result:
        yield "It has the fields and methods of [every result](python.md#class-result), and these:"
        fields = [field for field in fields if field[0] not in ("warnings", "notes")]
    entries = []
    for field, hint, text in fields:
        details = [f"`{spell_type(hint)}`", *(f"see {link}" for link in link_classes(hint, module))]
        entries.append((f"`{field}` ({', '.join(details)})" if hint else f"`{field}`", text))
    methods = {}
    for member, each in vars(kind).items():
        if member.startswith("_") or member in (field for field, _, _ in fields):
            continue
        if inspect.isroutine(getattr(kind, member)) and callable(getattr(kind, member)) and each.__doc__:
            methods[member] = getattr(kind, member)
        elif isinstance(each, property) and each.__doc__:
            entries.append((f"`{member}`", each.__doc__))
    yield write_list(entries)
    for member, method in methods.items():
        yield from describe_function(f"{name}.{member}", method, module, "###")


def name_page(module):
    return f"python-{module.__name__.rpartition('.')[2]}.md"


def write_module(module):
    yield f"# {module.__name__}"
    yield wrap(escape(module.__doc__.partition("\n\n")[0]))
    members = {name: getattr(module, name) for name in sorted(module.__all__)}
    for name, each in members.items():
        if inspect.isfunction(each):
            yield from describe_function(name, each, module)
    for name, each in members.items():
        if inspect.isclass(each):
            yield from describe_class(name, each, module)


def write_python():
    yield from ("# Python API", PYTHON_INTRODUCTION)
    yield write_list(
        (f"[`{module.__name__}`]({name_page(module)})", module.__doc__.partition("\n\n")[0])
        for module in MODULES
    )
    for kind in (Result, Caveat):
        yield from describe_class(kind.__name__, kind, import_module("deniable"))


def write_pages():
    """Each generated page's path and text."""
    pages = {"commands.md": write_commands(), "warnings.md": write_warnings(), "python.md": write_python()}
    pages |= {name_page(module): write_module(module) for module in MODULES}
    return {
        FOLDER / name: "\n\n".join([*filter(None, blocks), NOTICE]) + "\n" for name, blocks in pages.items()
    }


if __name__ == "__main__":
    for path, text in write_pages().items():
        path.write_text(text, encoding="utf-8")
