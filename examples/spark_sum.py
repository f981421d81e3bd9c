"""Sums Parquet reports by day on Spark, and writes one counts file for each day.

    spark-submit examples/spark_sum.py params.csv reports/ counts/

The reports are in folders named like day=2026-12-31. deniable must be installed on the executors.
"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

from deniable import rappor

params, source, target = sys.argv[1:]
reports = SparkSession.builder.appName("sum reports").getOrCreate().read.parquet(source)
Path(target).mkdir(exist_ok=True)
for (day,), counts in rappor.sum_spark(reports, params, by="day").items():
    counts.tidy().to_csv(Path(target, f"{day}.csv"), header=False, index=False)
