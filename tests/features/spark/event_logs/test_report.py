import json
from pathlib import Path

from sentinel_dagster import SparkBudget
from sentinel_dagster.features.spark.analysis.advice import advice_on
from sentinel_dagster.features.spark.analysis.budgets import enforce
from sentinel_dagster.features.spark.analysis.report import FORMAT, report_json
from tests.support.spark_logs import Log, scan, task

FIXTURES = Path(__file__).parents[3] / "fixtures"


def test_the_same_log_gives_the_report_that_the_release_saved(work_in):
    """Other programs read saved reports, so no field may move without a new format."""
    saved = json.loads((FIXTURES / f"spark_report_v{FORMAT}.json").read_text())
    orders = scan("spark_catalog.bronze.orders", "file:/warehouse/bronze.db/orders")
    skewed = [task()] * 6 + [task(reason="ExceptionFailure"), task(20_000, records=100_000, spilled=2**31)]
    work = work_in(Log().job([task(9000, shuffled=2**28)] * 8, plan=orders).job(skewed).end())

    budgets = enforce(SparkBudget(max_skew=3, max_spill_gb=5), work)
    report = report_json(work, budgets, advice_on(work), asset="revenue", run_id=saved["run_id"])
    assert json.loads("".join(report)) == saved
