import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_fleet_of_real_clients_gives_each_days_truth():
    output = subprocess.check_output([sys.executable, ROOT / "examples/fleet.py", "2000"], text=True)
    days = [line.replace("%", "").split()[1:4] for line in output.splitlines()[1:]]
    assert [(reports, truth) for reports, truth, _ in days] == [("2000", x) for x in ("10.0", "45.0", "80.0")]
    # The noise has a standard deviation of 2.24 points, so three days pass 12 points under once in 10⁶ runs.
    assert all(abs(float(estimate) - float(truth)) < 12 for _, truth, estimate in days)


def test_the_demo_recovers_both_truths_and_draws_them(cli, tmp_path):
    run = cli("demo", "--html", tmp_path / "demo.html")
    survey, site = (
        re.search(rf"^ +{name} +([\d.]+)% +([\d.]+)%", run.out, re.M) for name in ("yes", "site-1.example")
    )
    # Both standard errors are about 0.3 points.
    assert float(survey[1]) == 30 and abs(float(survey[2]) - 30) < 2
    assert float(site[1]) == 19.28 and abs(float(site[2]) - 19.28) < 2
    assert (tmp_path / "demo.html").read_text().count("<img") >= 2
