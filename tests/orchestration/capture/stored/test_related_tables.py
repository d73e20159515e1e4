"""References between hand-written assets on DuckDB, which are built together and apart."""

import dagster as dg
import duckdb
import pytest
from dagster_duckdb import DuckDBResource

import sentinel_dagster as sentinel
from tests.orchestration.alerts.sites import Site
from tests.support.projects import DAYS, checks, day, monitored, run, run_checks_only

ONLY = {"skip": ["volume", "nulls", "restatement", "duration"]}


class Shop:
    """`clients` and `orders` are copies of two lists that grow, each made when its asset runs."""

    def __init__(self, instance, folder, **policy):
        self.file, self.known, self.unknown = str(folder / "shop.duckdb"), 500, 0

        def asset(name, query, **options):
            metadata = {"dagster/table_name": name, "sentinel": {**ONLY, **options}}
            write = lambda: self.sql(f"create or replace table {name} as {query()}") and None  # noqa: E731
            return dg.asset(name=name, metadata=metadata, required_resource_keys={"db"})(write)

        def orders():
            client = f"case when n < {self.unknown} then -n - 1 else n % {self.known} end"
            return f"select n as order_no, {client} as client_id from range({4 * self.known}) t(n)"

        assets = [
            asset("clients", lambda: f"select n as id, n % 7 as region from range({self.known}) t(n)"),
            asset("orders", orders, **policy),
        ]
        self.site = Site(instance, assets, resources={"db": DuckDBResource(database=self.file)})

    def sql(self, statement):
        with duckdb.connect(self.file) as connection:
            return connection.execute(statement).fetchall()

    def build(self, *assets):
        self.known += 20
        return checks(self.site.run(*assets), "orders").get("references")


def test_a_run_of_part_of_the_project_raises_nothing_and_ends_nothing(memory, tmp_path):
    shop = Shop(memory, tmp_path)
    assert "client_id refers to id of clients, with no orphans" in [shop.build() for _ in range(4)][-1].description
    alone = shop.build("orders")
    assert alone.passed and "80 of" in alone.description and "not built together" in alone.description
    assert shop.build("clients") is None
    assert checks(run_checks_only(shop.site.defs, memory), "orders")["references"].passed
    assert shop.build().passed

    shop.unknown = 30
    assert not shop.build().passed
    shop.site.tick()
    assert shop.build("orders").passed
    shop.site.tick()
    assert shop.site.inbox.events == [("opened", "orders")]


def test_accepted_orphans_become_the_usual_share(memory, tmp_path):
    shop = Shop(memory, tmp_path, references={"client_id": "clients"})
    for _ in range(2):
        assert "no orphans" in shop.build().description
    shop.unknown = 30
    assert not any(shop.build().passed for _ in range(2))
    sentinel.accept(memory, "orders", check="references")
    assert shop.build().passed
    shop.unknown = 300
    assert not shop.build().passed


@pytest.mark.parametrize(
    ("references", "problem"),
    [({"client": "clients.id"}, "Did you mean 'client_id'"), ({"client_id": "clients.no"}, "In clients: The table")],
)
def test_a_declared_reference_that_cannot_be_counted_warns_with_the_cause(references, problem, memory, tmp_path):
    result = Shop(memory, tmp_path, references=references).build()
    assert not result.passed and problem in result.description.replace("\\", "")


def test_a_reference_to_no_asset_is_refused_at_load(memory, tmp_path):
    with pytest.raises(ValueError, match=r"orders: references: there is no asset 'client'. Did you mean 'clients'"):
        Shop(memory, tmp_path, references={"client_id": "client"})


def test_never_learn_overrules_a_reference(memory, tmp_path):
    shop = Shop(memory, tmp_path, never_learn=["client_id"])
    assert "No reference" in [shop.build() for _ in range(2)][-1].description


def test_each_partition_of_a_backfill_has_its_own_orphans(memory, tmp_path):
    file = str(tmp_path / "shop.duckdb")
    with duckdb.connect(file) as connection:
        connection.sql("create table clients as select n as id from range(100) t(n)")
        connection.sql(
            "create table orders as select date '2024-01-01' + (n // 100)::int as day, "
            "n % 100 + (n >= 300)::int * 40 as client_id from range(400) t(n)"
        )
    policy = {"table": "orders", "partition_column": "day", "references": {"client_id": "clients"}}

    @dg.asset(partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run(), metadata={"sentinel": policy})
    def orders() -> None:
        pass

    clients = dg.AssetSpec("clients", metadata={"sentinel": {"table": "clients"}})
    defs = monitored(orders, clients, resources={"db": DuckDBResource(database=file)})
    assert run(defs, memory, partitions=(day(0), day(3))).success
    batches = sentinel.history(memory, "orders")[::-1]
    assert [each.profile.references[0].count.orphan_rows for each in batches] == [0, 0, 0, 40]
    assert [[f.rule for f in each.anomalies if f.check == "references"] for each in batches] == [
        [],
        [],
        [],
        ["orphans"],
    ]
