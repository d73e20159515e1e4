"""A small lake on a local Spark, in which one night goes wrong in three ways.

    python examples/spark_lake.py

It needs the extra `spark` and Java 17 or later, and leaves nothing behind.
"""

import tempfile
from pathlib import Path

import dagster as dg
from dagster_pyspark import PySparkResource
from pyspark.sql import DataFrame

import sentinel_dagster as sentinel

SPARK_CONFIG = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "8",
    # These make a small join behave like one that is too large to broadcast or to fit in memory.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.shuffle.spill.numElementsForceSpillThreshold": "100000",
}


class Lake(dg.ConfigurableIOManager):
    """Keeps each asset as a folder of Parquet files."""

    folder: str
    pyspark: dg.ResourceDependency[PySparkResource]

    def read(self, name: str) -> DataFrame:
        return self.pyspark.spark_session.read.parquet(str(Path(self.folder, name)))

    def handle_output(self, context: dg.OutputContext, frame: DataFrame) -> None:
        frame.write.mode("overwrite").parquet(str(Path(self.folder, *context.asset_key.path)))

    def load_input(self, context: dg.InputContext) -> DataFrame:
        return self.read("/".join(context.asset_key.path))


@dg.asset
def customers(pyspark: PySparkResource) -> DataFrame:
    return pyspark.spark_session.range(10_000).selectExpr("id as customer_id", "concat('region ', id % 5) as region")


@dg.asset
def orders(pyspark: PySparkResource) -> DataFrame:
    """Tonight the shop booked most orders to the guest customer, and lost a fifth of the amounts."""
    return pyspark.spark_session.range(400_000).selectExpr(
        "id as order_id",
        "if(id % 20 = 0, id % 10000, 0) as customer_id",
        "if(id % 5 = 1, null, 10 + id % 90) as amount",
    )


@dg.asset
def revenue(orders: DataFrame, io_manager: dg.ResourceParam[Lake]) -> DataFrame:
    """It reads the customers straight from the lake, and doesn't declare that."""
    return orders.join(io_manager.read("customers"), "customer_id").groupBy("region").sum("amount")


def definitions(folder: str) -> dg.Definitions:
    pyspark = PySparkResource(spark_config=SPARK_CONFIG)
    resources = {"pyspark": pyspark, "io_manager": Lake(folder=folder, pyspark=pyspark)}
    return sentinel.monitor(
        dg.Definitions(assets=[customers, orders, revenue], resources=resources),
        overrides={
            "orders": sentinel.Policy(key=["order_id"], max_null_rate=0.05),
            "revenue": sentinel.Policy(spark=sentinel.SparkBudget(max_runtime=300, max_spill_gb=0.001)),
        },
    )


def main() -> None:
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    with tempfile.TemporaryDirectory() as folder, dg.DagsterInstance.ephemeral(folder) as instance:
        job = definitions(folder).resolve_implicit_global_asset_job_def()
        # Dagster knows of no reason to make the customers first.
        for assets in ([customers.key], [orders.key, revenue.key]):
            result = job.execute_in_process(quiet, instance=instance, asset_selection=assets)
            for check in result.get_asset_check_evaluations():
                if not check.passed:
                    print(f"{check.asset_key.to_user_string()}, {check.check_name}:\n  {check.description}")


if __name__ == "__main__":
    main()
