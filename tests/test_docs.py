"""The docs are true: their examples run and print what they quote, and their links lead somewhere."""

import re

import pytest

from deniable.mechanisms.designs import DESIGNS
from deniable.mechanisms.epsilon import format_epsilon
from deniable.survey.designs.specs import load_design
from tests.pages import ROOT, find_drift, runnable_blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DESIGNS_PAGE = ROOT / "docs/reference/designs.md"


@pytest.mark.parametrize("page", [*filter(runnable_blocks, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, run_page):
    run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_all_quoted_output_follows_a_block_that_runs(page):
    assert page.read_text().count("```text\n") == sum(
        bool(block["output"]) for block in runnable_blocks(page)
    )


def test_quoted_output_that_has_drifted_is_noticed():
    printed = "Share of yes\n  share   26.00%\nA long sentence."
    assert not find_drift("share 26.00%\nA long…", printed, varies=False)
    assert find_drift("share 27.00%", printed, varies=False)
    assert not find_drift("share 27.00%", printed, varies=True)
    assert find_drift("rate 27.00%", printed, varies=True)
    assert find_drift("Share of yes\n  rate\n  ----\nA long sentence.", printed, varies=True) == ["rate"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_and_the_site_list_every_page():
    readme, site = PAGES[0].read_text(), (ROOT / "zensical.toml").read_text()
    for page in PAGES[1:]:
        name = page.relative_to(ROOT / "docs").as_posix()
        assert f'"{name}"' in site
        assert f"(docs/{name})" in readme or name.startswith("reference/python-")  # python.md lists those


def test_the_readme_repeats_the_measured_speed():
    readme, page = (
        " ".join(x.read_text().split()) for x in (PAGES[0], ROOT / "docs/explanation/performance.md")
    )
    claim = re.search(
        r"(\d+) million reports a second from a file, and (\d+) million in memory.*?(\d+) times", readme
    )
    from_file = re.search(r"lines to Parquet \|[^|]* ([\d.]+) M/s", page)
    in_memory = re.search(r"planner's noise \| ([\d.]+) M/s \|[^|]*\| (\d+)×", page)
    assert [*map(int, claim.groups())] == [round(float(x)) for x in from_file.groups() + in_memory.groups()]


def test_every_cited_work_is_in_the_bibliography():
    bibliography = ROOT / "docs/reference/bibliography.md"
    works = set(re.findall(r"^- .*?([\w-]+) \((\d{4})\)", bibliography.read_text(), re.MULTILINE))
    for path in [*PAGES, *(ROOT / "src").rglob("*.py")]:
        text = " ".join(path.read_text().split())
        cited = set(re.findall(r"([A-Z][a-zó]+) \(?((?:19\d|20[012])\d)\)", text))
        assert cited - works == set(), path


def test_the_table_of_designs_is_complete_and_has_the_true_epsilons():
    rows = re.findall(r"^\| `(\S+)` \| .+ \| (\S+) \|$", DESIGNS_PAGE.read_text(), re.MULTILINE)
    assert {spec.partition(":")[0] for spec, _ in rows} == set(DESIGNS) - {"custom"}
    for spec, shown in rows:
        design = load_design(spec, "a,b,c" if spec.startswith(("k-ary", "forced:a")) else None)
        assert (spec, format_epsilon(design.epsilon)) == (spec, shown)


def test_every_design_has_a_name_and_a_source():
    rows = re.findall(r"^\| `(\S+)` \| (.+) \| \S+ \|$", DESIGNS_PAGE.read_text(), re.MULTILINE)
    assert [spec for spec, text in rows if not re.match(r"\*\*.+\*\* \(.+ \d{4}\)\. ", text)] == ["direct"]
