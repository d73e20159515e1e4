import re

import pytest

from sentinel_dagster.sql_lineage.manifest import SqlLineage

ORDERS, ITEMS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'items') }}"


def manifest_of(macros=(), **models):
    """A manifest whose nodes have their names as ids. A model is its SQL, or that with its config."""
    nodes = {}
    for name, model in models.items():
        sql, config = (model, {"materialized": "table"}) if isinstance(model, str) else model
        parents = re.findall(r"(?:ref\(|source\('raw', )'(\w+)'", sql)
        nodes[name] = {"name": name, "package_name": "shop", "raw_code": sql, "config": config}
        nodes[name]["depends_on"] = {"nodes": parents, "macros": []}
    sources = {n: {"name": n, "source_name": "raw", "relation_name": f'"db"."raw"."{n}"'} for n in ("orders", "items")}
    named = {re.search(r"macro (\w+)", sql)[1]: sql for sql in macros}
    macros = {f"macro.shop.{name}": {"name": name, "macro_sql": sql} for name, sql in named.items()}
    return {"metadata": {"adapter_type": "duckdb"}, "nodes": nodes, "sources": sources, "macros": macros}


def lineage_of(macros=(), **models):
    return SqlLineage(manifest_of(macros, **models))


@pytest.mark.parametrize(
    ("sql", "hit"),
    [
        ("select * from ORDERS", {"amount"}),
        ("select id from ORDERS order by amount", set()),
        ("select * exclude (amount) from ORDERS", set()),
        ("select * replace (0 as amount) from ORDERS", set()),
        ("select * rename (amount as paid) from ORDERS", {"paid"}),
        ("with a as (select *, AMOUNT * 2 as twice from ORDERS) select id, twice as t from a", {"t"}),
        ("with a(x, y) as (select id, amount from ORDERS) select * from a", {"y"}),
        ("select amount + 1 as a, a * 2 as b, id from ORDERS", {"a", "b"}),
        ("select id, rank() over (order by amount) as r from ORDERS", {"r"}),
        ("select id, rank() over w as r from ORDERS window w as (order by amount)", {"r"}),
        ("select shop, count(*) as n, sum(amount) as total from ORDERS group by 1", {"total"}),
        ("select shop, sum(amount) as total from ORDERS group by all", {"total"}),
        ("select id, 0 as v from ITEMS union all select id, amount from ORDERS", {"v"}),
        ("select * from ITEMS union all select * from ORDERS", {"amount"}),
        ("select i.id, (select max(amount) from ORDERS o where o.id = i.id) as most from ITEMS i", {"most"}),
        ("select id, to_json(o) as whole from ORDERS o", {"whole"}),
        ("select id, amount.cents as cents from ORDERS", {"cents"}),
        ("select id, {{ dbt_utils.generate_surrogate_key(['id', 'amount']) }} as k from ORDERS", {"k"}),
        ("select {{ dbt.date_trunc('day', 'at') }} as day from ORDERS where at > '{{ var('since') }}'", set()),
        ("select {{ dbt_utils.star(source('raw', 'orders')) }} from ORDERS", {"amount"}),
        ("select {% for c in ['id', 'amount'] %}{{ c }} as {{ c }}_2, {% endfor %} 1 as one from ORDERS", {"amount_2"}),
        ("select id from ORDERS where amount > 0", None),
        ("select id from ORDERS order by amount limit 5", None),
        ("select id, amount from ORDERS order by 2 limit 5", None),
        ("select amount > 0 as paid, count(*) as n from ORDERS group by 1", None),
        ("select shop, sum(amount) as total from ORDERS group by shop having total > 0", None),
        ("select cast(amount as {{ dbt.type_string() }}) as a from ORDERS {{ dbt_utils.group_by(1) }}", None),
        ("select distinct * from ORDERS", None),
        ("select amount from ORDERS union select 1", None),
        ("select o.id from ORDERS o join ITEMS i on o.amount = i.price", None),
        ("select id from ITEMS i where exists (select 1 from ORDERS o where o.amount = i.price)", None),
        ("select id, part from ORDERS, unnest(amount) as t(part)", None),
        ("select id from ORDERS qualify row_number() over (order by amount) = 1", None),
    ],
)
def test_a_flagged_column_reaches_what_is_made_from_it(sql, hit):
    """None means whole rows."""
    lineage = lineage_of(m=sql.replace("ORDERS", ORDERS).replace("ITEMS", ITEMS))
    assert lineage.query("m") is not None
    assert lineage.hit("m", {"orders": ["Amount"]}) == hit


@pytest.mark.parametrize(
    "sql",
    [
        "selec id frm ORDERS",
        "select id from ORDERS {% if %}",
        "select {% for c in dbt_utils.get_column_values('x') %} {{ c }}, {% endfor %} id from ORDERS",
        "select id {% if var('wide') %}, amount {% endif %} from ORDERS",
        "select id, {{ dbt_utils.pivot('a', 'b') }} from ORDERS",
        "select * from {{ dbt_utils.union_relations([source('raw', 'orders')]) }}",
        "select id from ORDERS {{ tools.only_valid_rows() }}",
        "select columns('am.*') from ORDERS",
        "select * from ORDERS pivot (sum(amount) for shop in ('a'))",
        "select 1 as id -- depends_on: ORDERS",
        "select {{ ''.__class__.__mro__[1] }} from ORDERS",
        "select {% for n in range(99999) %} id as c{{ n }}, {% endfor %} from ORDERS",
        "select id from " + "(select id from " * 40 + "ORDERS" + ")" * 40,
        "select " + "(" * 3000 + "id" + ")" * 3000 + " from ORDERS",
    ],
    ids=lambda sql: sql[:50],
)
def test_sql_that_cannot_be_read_may_spread_a_fault_anywhere(sql):
    assert lineage_of(m=sql.replace("ORDERS", ORDERS)).hit("m", {"orders": ["amount"]}) is None


def test_the_projects_own_macros_are_rendered_and_one_that_fails_may_use_any_column():
    macros = [
        "{% macro net(c) %} ({{ c }} - {{ fee() }}) {% endmacro %}",
        "{% macro fee() %} {{ return('tax') }} {% endmacro %}",
        "{% macro endless() %} {{ endless() }} {% if run_query('x') %} 1 {% endif %} {% endmacro %}",
    ]
    lineage = lineage_of(macros, m="select id, {{ net('amount') }} as net, {{ endless() }} as x from " + ORDERS)
    assert lineage.column("m", "net").inputs == {("orders", "amount"), ("orders", "tax")}
    assert lineage.hit("m", {"orders": ["other"]}) == {"x"}


def test_joins_and_totals_are_followed_through_views_and_ephemeral_models():
    lineage = lineage_of(
        base=(f"select *, item as sku, cents / 100 as amount from {ORDERS}", {"materialized": "ephemeral"}),
        stg=("select * from {{ ref('base') }}", {"materialized": "view"}),
        products=f"select sku, shop, kind from {ITEMS}",
        m="select kind, count(*) as n, round(0.9 * sum(amount), 2) as total, avg(amount) as mean "
        "from {{ ref('stg') }} o left join {{ ref('products') }} p on p.sku = o.sku and o.shop = p.shop group by 1",
        using=f"select * from {ORDERS} join {ITEMS} using (sku)",
    )
    assert lineage.query("m").joins == ((("stg", ("sku", "shop")), ("products", ("sku", "shop"))),)
    assert lineage.stored_joins("m") == [(("orders", ("item", "shop")), ("products", ("sku", "shop")))]
    assert lineage.stored_joins("using") == [(("orders", ("sku",)), ("items", ("sku",)))]
    assert lineage.column("m", "kind").of == ("products", "kind")
    assert lineage.stored("stg", "SKU") == ("orders", "item")
    assert lineage.stored("stg", "amount") is None
    total, count = lineage.total("m", "total"), lineage.total("m", "n")
    assert (total.kind, total.of, total.scale) == ("sum", ("orders", "cents"), pytest.approx(0.009))
    assert (count.kind, count.of) == ("count", ("orders", "*"))
    assert lineage.total("m", "mean") is None


def test_actual_columns_settle_whose_a_name_is():
    manifest = manifest_of(m=f"select amount from {ORDERS} o join {ITEMS} i on o.sku = i.sku")
    assert SqlLineage(manifest).column("m", "amount").inputs == {("orders", "amount"), ("items", "amount")}
    assert SqlLineage(manifest, {"orders": ["SKU", "AMOUNT"]}.get).column("m", "amount").of == ("orders", "amount")


def test_an_incremental_models_key_and_filter_decide_its_rows():
    sql = (
        f"select * from {ORDERS}" + "{% if is_incremental() %} where ts > (select max(ts) from {{ this }}) {% endif %}"
    )
    lineage = lineage_of(m=(sql, {"materialized": "incremental", "unique_key": "id"}))
    assert [lineage.hit("m", {"orders": [name]}) for name in ("id", "ts", "amount")] == [None, None, {"amount"}]


def test_compiled_code_is_preferred():
    manifest = manifest_of(base=(f"select * from {ORDERS}", {"materialized": "ephemeral"}), m="{{ ref('base') }}")
    manifest["nodes"]["base"]["compiled_code"] = inner = 'select * from "db"."raw"."orders"'
    manifest["nodes"]["m"]["compiled_code"] = f"with __dbt__cte__base as ({inner}) select a as b from __dbt__cte__base"
    assert SqlLineage(manifest).column("m", "b").of == ("orders", "a")
