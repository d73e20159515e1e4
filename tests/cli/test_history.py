"""The commands that read and write stored history: seed, export and backtest --asset."""

from datetime import date, timedelta

import duckdb
import polars as pl
import pytest

import sentinel_dagster
from tests.support.projects import failed


@pytest.fixture
def past(tmp_path):
    """100 rows a day, for the eight weeks before the weekly asset's first partition."""
    days = [date(2024, 1, 7) + timedelta(days=n // 100) for n in range(5600)]
    pl.DataFrame({"date": days, "id": [n % 700 for n in range(5600)]}).write_csv(tmp_path / "past.csv")
    return tmp_path / "past.csv"


def test_seeding_cuts_at_the_assets_own_partitions_and_its_first_run_is_judged(shop, past):
    first, again = (shop.sentinel("seed", "weekly", past, "--json").json for _ in range(2))
    assert (first["stored"], first["first"], first["last"], again["stored"]) == (8, "2024-01-07", "2024-02-25", 0)
    with shop.instance() as instance:
        assert {batch.profile.rows for batch in sentinel_dagster.history(instance, "weekly")} == {700}
    assert "volume" in failed(shop.materialize("weekly", 70, partition_key="2024-03-03"))
    assert not failed(shop.materialize("weekly", 700, partition_key="2024-03-03"))


def test_each_static_partition_is_seeded_and_replayed_against_its_own_past(shop, past):
    north = shop.sentinel("seed", "regions", past, "--partition", "north", "--since", "2024-02-20", fresh=True)
    assert (north.status, north.stdout.splitlines()[0]) == (
        0,
        "regions: 12 batches from 2024-02-20 to 2024-03-02, of which 12 new or changed.",
    )
    with shop.instance() as instance:
        small = {date(2024, 2, day): pl.DataFrame({"other": [1, 2]}) for day in range(20, 30)}
        sentinel_dagster.seed(instance, "regions", small, partition="south")
    replayed = shop.sentinel("backtest", "--asset", "regions", "--set", "skip=distribution", "--json").json
    assert (replayed["batches"], replayed["anomalies"]) == (22, [])


def test_seeding_with_other_columns_than_the_assets_says_which(shop, past):
    seeded = shop.sentinel("seed", "raw/orders", past, "--since", "2024-03-01")
    assert seeded.status == 0
    assert r"differ in the name or type of '[red]\x1b[2J<b>' and 'date'." in seeded.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("regions", "Name the file's with --partition"),
        ("regions --partition nort", "Did you mean 'north'?"),
        ("weekly --period day", "time partitions set the period"),
        ("dashboard", "has no sentinel checks"),
    ],
)
def test_seed_refuses_what_would_be_the_wrong_history(broken_shop, past, arguments, message):
    asset, *options = arguments.split()
    refused = broken_shop.sentinel("seed", asset, past, *options)
    assert refused.status == 1
    assert message in refused.stderr


def test_stored_history_is_replayed_under_another_policy_and_left_as_it_was(broken_shop):
    replayed = broken_shop.sentinel("backtest", "--asset", "raw/orders", "--set", "min_rows=2000", "--json")
    assert (replayed.status, replayed.json["batches"]) == (0, 9)
    assert [anomaly["rule"] for anomaly in replayed.json["anomalies"]].count("min_rows") == 9
    with broken_shop.instance() as instance:
        assert sum(bool(batch.anomalies) for batch in sentinel_dagster.history(instance, "raw/orders")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("revenue", "no stored profiles"),
        ("raw/orders --set key=id", "Backtest the table's file instead"),
        ('raw/orders --set metrics={"ids":"sum(id)"}', "measured without that ids"),
    ],
)
def test_a_replay_that_stored_profiles_cannot_answer_is_refused(broken_shop, arguments, message):
    refused = broken_shop.sentinel("backtest", "--asset", *arguments.split())
    assert refused.status == 1
    assert message in refused.stderr


def test_an_export_to_parquet_answers_sql(broken_shop, tmp_path):
    written = broken_shop.sentinel("export", "-o", tmp_path, "--json", fresh=True)
    assert (written.status, written.json["tables"]["columns"]["rows"]) == (0, 18)
    query = f"""
        select asset, row_count, expected, f.severity
        from '{tmp_path}/findings.parquet' f join '{tmp_path}/batches.parquet' using (asset, batch_id)
        where status = 'fail' and check_name = 'volume'
    """
    ((asset, rows, expected, severity),) = duckdb.sql(query).fetchall()
    assert (asset, rows, expected) == ("raw/orders", 100, 1000)
    assert severity in ("HIGH", "CRITICAL")


def test_a_second_export_to_delta_replaces_the_first(broken_shop, tmp_path):
    for _ in range(2):
        assert broken_shop.sentinel("export", "-o", tmp_path, "--format", "delta", cwd=tmp_path).status == 0
    assert pl.read_delta(str(tmp_path / "batches"))["row_count"].to_list() == [1000] * 8 + [100]


def test_an_export_never_overwrites_somebodys_table(broken_shop, tmp_path):
    theirs = pl.DataFrame({"batch": [1]})
    theirs.write_parquet(tmp_path / "batches.parquet")
    refused = broken_shop.sentinel("export", "-o", tmp_path)
    assert refused.status == 1
    assert "Choose another folder" in refused.stderr
    assert pl.read_parquet(tmp_path / "batches.parquet").equals(theirs)
    assert "not a local folder" in broken_shop.sentinel("export", "-o", "s3://bucket/x").stderr
