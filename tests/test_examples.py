import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_fleet_of_real_clients_follows_six_releases_and_a_revision():
    output = subprocess.check_output([sys.executable, ROOT / "examples/fleet.py", "1000"], text=True)
    rows = [line.replace("%", "").split()[1:6] for line in output.splitlines()[1:]]
    versions = [row for row in rows if row[0] == "version"]
    assert [row[1] for row in versions] == [f"1.{day}" for day in range(6)]
    assert [row[2] for row in versions[:3]] == ["1000"] * 3 and len(rows) == 6 + 3
    assert abs(int(rows[-2][2]) + int(rows[-1][2]) - 1000) < 40  # less what weighting the revisions costs
    # The variance is at most 1.3 / answers, so nine rows pass 5.4 standard errors under once in 10⁶ runs.
    for *_, answers, truth, estimate in rows:
        assert abs(float(estimate) - float(truth)) < 540 * (1.3 / int(answers)) ** 0.5


def test_the_example_files_are_written_once_and_replace_nothing(cli, tmp_path):
    (tmp_path / "users.csv").write_text("my own")
    written, kept = cli("examples", tmp_path).out.splitlines()
    assert "students.csv" in written and "exams.toml" in written and "users.csv" not in written
    assert kept.endswith("left unchanged: users.csv.")
    assert (tmp_path / "users.csv").read_text() == "my own"
    assert len((tmp_path / "students.csv").read_text().splitlines()) == 3001
