"""The full profile of the flights in Spark, read from Parquet, against pipeline-sentinel's rows, nulls and duplicates.

"One pass" writes the table to Spark's "noop" format.
"""

import tempfile

import duckdb
from profiling_support import against, flights, median_seconds, peer
from pyspark.sql import SparkSession

from sentinel_dagster import profile

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
}


def main(path):
    flights().to_parquet(path)
    spark = SparkSession.builder.master("local[*]").config(map=SETTINGS).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    table = spark.read.parquet(path)
    contenders = {
        "ours": lambda: profile(table),
        "peer": lambda: peer(table),
        "one pass": table.write.format("noop").mode("overwrite").save,
    }
    median_seconds(contenders, 3)  # The JVM warms up.
    seconds = median_seconds(contenders, 11)
    spark.stop()
    seconds |= median_seconds({"duckdb": lambda: duckdb.from_parquet(path).query("t", "summarize t").fetchall()}, 1)
    ours, theirs = seconds["ours"], seconds["peer"]
    print(
        f"flights, Spark {ours * 1000:,.0f} ms = {against(ours / theirs, 0.8)} of the peer's {theirs * 1000:,.0f} ms; "
        f"SUMMARIZE {seconds['duckdb'] / theirs:.2f}x; we cost {ours / seconds['one pass']:.1f} passes"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(f"{folder}/flights.parquet")
