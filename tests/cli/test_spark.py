import pytest

from tests.support.cli import sentinel
from tests.support.spark_logs import Log, healthy, scan, skewed, task


def test_a_breach_exits_2_with_the_stage_and_a_remedy(tmp_path):
    done = sentinel("spark", skewed().write(tmp_path / "log"), "--max-skew", 3, "--max-runtime", 60)

    assert done.status == 2
    assert "breached      Skew is 20×; the budget is at most 3×. Stage 0 (count at job.py:7)" in done.stdout
    assert "met           Run time is 20 s" in done.stdout
    assert "salt the hot key" in done.stdout


def test_json_holds_the_whole_report_and_met_budgets_exit_0(tmp_path):
    log = Log().job([task()] * 4, plan=scan("db.orders")).end().write(tmp_path / "log")
    flags = ["--max-spill-gb", 0, "--max-failed-task-rate", 0.01, "--min-efficiency", 0.5]
    done = sentinel("spark", log, "--json", *flags)

    assert done.status == 0
    assert [budget["outcome"] for budget in done.json["budgets"]] == ["met"] * 3
    assert done.json["stages"][0]["totals"]["run_ms"] == 4000
    assert done.json["reads"] == [{"table": "db.orders", "path": "/warehouse/elsewhere"}]


@pytest.mark.parametrize(
    ("flags", "status"), [([], 0), (["--max-skew", 50], 1), (["--max-skew", 50, "--max-spill-gb", 1], 2)]
)
def test_a_cut_log_says_so_and_is_inconclusive_unless_it_proves_a_breach(tmp_path, flags, status):
    (tmp_path / "log").write_bytes(skewed().bytes()[:-20])
    done = sentinel("spark", tmp_path / "log", *flags)

    assert done.status == status
    assert "Incomplete: line 16 is cut short." in done.stdout


def test_a_plan_that_cannot_be_read_is_reported_and_spoils_no_budget(tmp_path):
    log = Log().job([task()], plan={"nodeName": None}).end().write(tmp_path / "log")
    done = sentinel("spark", log, "--max-runtime", 60)

    assert done.status == 0
    assert "What 1 query read and wrote is unknown" in done.stdout


def test_a_regression_is_taken_from_baseline_logs(tmp_path):
    before, now = healthy(100_000).write(tmp_path / "before"), healthy(130_000).write(tmp_path / "now")
    done = sentinel("spark", now, "--max-regression", 0.2, "--baseline", before)

    assert done.status == 2
    assert "+30%" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent"], "Can't read absent as a Spark event log: there is no such file or folder."),
        ([""], "The path of the Spark event log is empty."),
        (["absent", "--max-failed-task-rate", 5], "--max-failed-task-rate"),
    ],
)
def test_an_unreadable_log_or_a_mistaken_flag_exits_1(tmp_path, arguments, words):
    done = sentinel("spark", *arguments, cwd=tmp_path)

    assert (done.status, done.stdout) == (1, "")
    assert words in done.stderr


def test_a_stages_name_stays_text(tmp_path):
    log = Log().job([task(spilled=1)], name="[bold]\x1b[2J\nx").end().write(tmp_path / "log")

    assert sentinel("spark", log).stdout.count(r"[bold]\x1b[2J\nx") == 2
