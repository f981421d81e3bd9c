"""Runs the blocks of each page, in order, in a folder that holds a copy of examples/, beside a collector.

A block whose first line is a comment with a file's name is saved under that name. Other `sh`, `python` and
`js` blocks are run, unless they follow a comment that says why not: `<!-- not run: installs the project -->`.
"""

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from benchmarks.services import TOKEN
from deniable.mechanisms.epsilon import format_epsilon
from deniable.survey.designs.specs import NAMES, load_design
from tests.servers import Server

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(sh|python|js|toml|sql)\n((?:.*\n)*?)```$", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|--) (\S+\.\w+)\n")


def runnable_blocks(page):
    return [(language, code) for skip, language, code in BLOCK.findall(page.read_text()) if not skip]


@pytest.fixture
def collector(tmp_path):
    server = Server(str(tmp_path / "deniable.db"), lambda: datetime.now(UTC))
    yield server
    server.stop()


@pytest.mark.parametrize("page", [*filter(runnable_blocks, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, collector, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DENIABLE_URL": collector.url,
        "DENIABLE_ADMIN_TOKEN": TOKEN,
    }
    for language, written in runnable_blocks(page):
        code = written.replace("http://127.0.0.1:8000", collector.url)
        if named := FILE_NAME.match(code):
            (tmp_path / named[1]).write_text(code)
        elif language == "js":
            tab = request.getfixturevalue("visit")(f"{collector.url}/livez", bypass_csp=True)
            tab.evaluate("code => import(`data:text/javascript,${encodeURIComponent(code)}`)", code)
        else:
            shell = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable]}[language]
            done = subprocess.run(
                [*shell, "-c", code],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                timeout=300,
            )
            print(done.stdout, done.stderr)
            assert done.returncode == 0, code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_table_of_designs_is_complete_and_has_the_true_epsilons():
    rows = re.findall(r"^\| `(\S+)` \| .+ \| (\S+) \|$", (ROOT / "docs/designs.md").read_text(), re.MULTILINE)
    assert {spec.partition(":")[0] for spec, _ in rows} == set(NAMES) - {"custom"}
    for spec, shown in rows:
        design = load_design(spec, "a,b,c" if spec.startswith(("k-ary", "forced:a")) else None)
        assert (spec, format_epsilon(design.epsilon)) == (spec, shown)
