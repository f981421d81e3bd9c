"""Programs that follow the docs of the first release keep working. tests/released holds them, unchanged."""

import json
import runpy
import shlex
import shutil

import pytest

from tests.pages import ROOT

RELEASED = ROOT / "tests/released"
KEYS = json.loads((RELEASED / "json_keys.json").read_text())


@pytest.mark.parametrize("page", sorted(RELEASED.glob("*.txt")), ids=lambda page: page.stem)
def test_its_examples_run(page, run_page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")  # they were written for a checkout
    run_page(page)


def list_keys(data, prefix=""):
    if isinstance(data, list):
        return {key for item in data for key in list_keys(item, prefix)}
    if isinstance(data, dict):
        return {
            key
            for name, item in data.items()
            for key in {prefix + name, *list_keys(item, f"{prefix}{name}.")}
        }
    return set()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("sys.argv", ["make_data.py"])
        runpy.run_path("examples/make_data.py", run_name="__main__")
    return folder


@pytest.mark.parametrize("command", KEYS)
def test_its_json_keys_stay(cli, command, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert set(KEYS[command].split()) - list_keys(cli(*shlex.split(command), "--json").json) == set()
