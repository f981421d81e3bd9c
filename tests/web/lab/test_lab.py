"""The lab, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browsers import find_barriers

PATIENT = {"timeout": 20_000}


@pytest.fixture
def lab(visit, server):
    return visit(f"{server.url}/lab")


def test_randomized_response_in_exact_fractions(lab):
    controls = [
        lab.get_by_label(name)
        for name in ("Prevalence quarters", "Truth quarters", "Respondents", "Observed yes count")
    ]
    assert [control.input_value() for control in controls] == ["1", "2", "8", "4"]
    assert [lab.inner_text(f"#{name}") for name in ("rate", "expected", "estimate", "variance")] == [
        "3/8",
        "3",
        "1/2",
        "15/128",
    ]
    expect(lab.locator("#coins")).to_contain_text("Moment estimate")
    expect(lab.locator("#coins img")).to_have_count(2)
    assert find_barriers(lab) == []
    for yes, estimate, remark in (("0", "-1/2", "below 0"), ("8", "3/2", "above 1")):
        controls[3].fill(yes)
        expect(lab.locator("#estimate")).to_have_text(estimate, **PATIENT)
        expect(lab.locator("#coins .warning")).to_contain_text(remark)
    controls[1].fill("0")
    expect(lab.locator("#coins .warning")).to_contain_text("unidentifiable", **PATIENT)
    expect(lab.locator("#estimate")).to_have_count(0)
    controls[3].fill("9")
    expect(lab.locator("#coins .problem")).to_contain_text("from 0 to 8", **PATIENT)


def read_bits(lab):
    return lab.locator(".bits").evaluate_all(
        "(rows) => rows.map((row) => [...row.children].map((bit) => +bit.className[1]))"
    )


def test_an_attackers_average_shows_the_permanent_bits_and_no_more(lab):
    assert [lab.input_value(f"[name={name}]") for name in ("value", "k", "h", "f", "p", "q")] == [
        "68",
        "256",
        "4",
        "0.5",
        "0.5",
        "0.75",
    ]
    bloom, permanent, first, second, _ = read_bits(lab)
    assert (len(bloom), sum(bloom) / 4) == (256, 4) and first != second
    lab.get_by_label("Reports that an attacker sees").fill("10")
    expect(lab.locator("#client")).to_contain_text("average of 1,000 reports", **PATIENT)
    _, kept, fresh, _, average = read_bits(lab)
    assert kept == permanent != bloom and fresh != first
    assert (
        max(abs(seen - bit) for seen, bit in zip(average, permanent, strict=True)) <= 2
    )  # 3 is ten standard errors off
    lab.get_by_label("Value").fill("<b>other")
    lab.wait_for_function(
        "(old) => [...document.querySelector('.bits').children].map((bit) => +bit.className[1]).join() !== old",
        arg=",".join(map(str, bloom)),
    )


def test_a_population_emerges_and_the_lab_works_without_its_script(lab, visit, server):
    expect(lab.locator("#crowd img")).to_have_attribute(
        "alt", "Chart: the shares recovered from 10,000 reports"
    )
    lab.get_by_label("Reports", exact=True).fill("4")
    expect(lab.locator("#crowd img")).to_have_attribute(
        "alt", "Chart: the shares recovered from 1,000,000 reports", **PATIENT
    )
    plain = visit(f"{server.url}/lab", java_script_enabled=False)
    plain.get_by_label("Observed yes count").fill("3")
    plain.locator("#coins").get_by_role("button", name="Update").click()
    expect(plain.locator("#estimate")).to_have_text("1/4", **PATIENT)


def test_the_yes_count_follows_the_respondents_down(lab):
    lab.get_by_label("Respondents").fill("3")
    lab.keyboard.press("Tab")
    expect(lab.locator("#estimate")).to_have_text("3/2", **PATIENT)
