"""A real Spark, whose two executors are processes of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deniable import rappor
from deniable.files.rappor.counts import read_counts
from deniable.files.rappor.params import format_params
from deniable.mechanisms.rappor.params import Params

ROOT = Path(__file__).parents[2]
PARAMS = Params(70, 2, 4, 0.5, 0.75, 0.5, "sha256")

# The example, and then the same with text reports, a null key and tasks that fail after passing on some rows.
JOB = """
import os, runpy, sys
from pyspark import TaskContext
from deniable import rappor

folder, example = sys.argv[1:]
sys.argv[1:] = [f"{folder}/{name}" for name in ("params.csv", "reports", "counts")]
session = runpy.run_path(example)["reports"].sparkSession

def fail_at_first(batches):
    for number, batch in enumerate(batches):
        if number == 2 and not TaskContext.get().attemptNumber():
            open(f"{folder}/failed-{os.getpid()}", "w").close()
            raise OSError("a planned failure")
        yield batch

text = session.read.csv(f"{folder}/text.csv", header=True).repartition(2)
flaky = text.mapInArrow(fail_at_first, text.schema).withColumnRenamed("ab", "a.b")
for key, counts in rappor.sum_spark(flaky, sys.argv[1], ["cell", "a.b"]).items():
    counts.tidy().to_csv(f"{folder}/counts/{key}", header=False, index=False)
rappor.sum_spark(text, sys.argv[1])[()].tidy().to_csv(f"{folder}/counts/all", header=False, index=False)
"""


def test_spark_gives_exactly_the_counts_of_one_machine_even_when_tasks_are_retried(tmp_path):
    pyspark = pytest.importorskip("pyspark", reason="the extra spark is not installed")
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    (tmp_path / "params.csv").write_text(format_params(PARAMS))
    expected = {}
    for day in ("2026-12-30", "2026-12-31"):
        (folder := tmp_path / f"reports/day={day}").mkdir(parents=True)
        for part in "ab":
            rappor.encode(["x"] * 5000, PARAMS, output=folder / f"{part}.parquet")
        expected[f"{day}.csv"] = rappor.sum_reports(folder, PARAMS)
    text = rappor.encode(["y"] * 9000, PARAMS).tidy().assign(cell=["u", "v", None] * 3000, ab="c")
    text.to_csv(tmp_path / "text.csv", index=False)
    expected["all"] = rappor.sum_reports(text[["cohort", "irr"]], PARAMS)
    for place, key in enumerate(("u", "v", None)):
        expected[str((key, "c"))] = rappor.sum_reports(text[place::3], PARAMS)

    (tmp_path / "job.py").write_text(JOB)
    home = Path(pyspark.__file__).parent
    settings = {
        "ui.enabled": "false",
        "sql.shuffle.partitions": 2,
        "sql.execution.arrow.maxRecordsPerBatch": 1000,
    }
    options = [x for key, value in settings.items() for x in ("--conf", f"spark.{key}={value}")]
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_WORKER_DIR": str(tmp_path / "work"),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    command = [
        home / "bin/spark-submit",
        "--master",
        "local-cluster[2,1,1024]",
        *options,
        "job.py",
        tmp_path,
        ROOT / "examples/spark_sum.py",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert list(tmp_path.glob("failed-*"))
    assert {path.name: read_counts(path, PARAMS) for path in (tmp_path / "counts").iterdir()} == expected
