"""The two wheels, built and then used from outside the checkout."""

import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from tests.servers import PAGES

ROOT = Path(__file__).parent.parent
APP = """
import sys
sys.path.insert(0, sys.argv[1])
from deniable_client import Client

client = Client(sys.argv[2], state_dir="state", max_epsilon=2, max_lifetime_epsilon=20)
client.record("pages", page="example.com")
client.flush(timeout=20)
"""


def build_wheel(project, folder):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, project]
    subprocess.run(command, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_page_script_and_migration(tmp_path):
    source = ROOT / "src"
    files = [path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    shipped = zipfile.ZipFile(build_wheel(ROOT, tmp_path)).namelist()
    assert {path.relative_to(source).as_posix() for path in files} <= set(shipped)


def test_the_client_wheel_reports_with_the_standard_library_alone(tmp_path, server, clock):
    clock.now = datetime.now(UTC)
    server.create(PAGES)
    wheel = zipfile.ZipFile(build_wheel(ROOT / "packaging/client", tmp_path))
    wheel.extractall(tmp_path / "site")
    assert "Requires-Dist" not in next((tmp_path / "site").glob("*.dist-info/METADATA")).read_text()
    assert not [name for name in wheel.namelist() if "__pycache__" in name]
    # -S leaves out site-packages, and with it deniable and all that it depends on.
    subprocess.run([sys.executable, "-IS", "-c", APP, "site", server.url], cwd=tmp_path, check=True)
    assert server.describe()["reports"] == 1
