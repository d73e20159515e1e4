import pytest

from sentinel_dagster.sql_lineage.fingerprints import fingerprint, outline, touched_columns
from sentinel_dagster.sql_lineage.manifest import SqlLineage

SQL = "with o as (select id, amount, 'a b' as tag from orders where id > 0) select id, amount * 2 as twice, tag from o"


def manifest_of(sql, macro="", **config):
    node = {"name": "m", "raw_code": sql, "config": config, "depends_on": {"macros": ["own", "built_in"]}}
    macros = {
        "own": {"macro_sql": "", "depends_on": {"macros": ["inner", "own"]}},
        "inner": {"macro_sql": config.pop("inner", "")},
        "built_in": {"macro_sql": macro, "package_name": "dbt"},
    }
    return {"nodes": {"m": node}, "sources": {}, "macros": macros}


@pytest.mark.parametrize(
    ("manifest", "is_same"),
    [
        (manifest_of(SQL.replace("select", "\n  SELECT\t").replace(" * ", "*")), True),
        (manifest_of(f"-- It's new.\n{{# Why #}} /* and\nhow */ {SQL}"), True),
        (manifest_of("{{ config(tags=['a']) }}" + SQL, tags=["a"]), True),
        (manifest_of(SQL, macro="a new release of dbt"), True),
        (manifest_of(SQL.replace("'a b'", "'a  b'")), False),
        (manifest_of(SQL.replace("'a b'", "'A b'")), False),
        (manifest_of(SQL, unique_key="id"), False),
        (manifest_of(SQL, inner="1"), False),
    ],
)
def test_only_a_change_to_what_a_model_does_changes_its_fingerprint(manifest, is_same):
    assert (fingerprint(manifest, "m") == fingerprint(manifest_of(SQL), "m")) == is_same


@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("* 2", "* 3", ("twice",)),
        ("id, amount,", "id, amount / 100 as amount,", ("twice",)),
        ("tag from o", "tag, id + 1 as next from o", ("next",)),
        (", tag from o", " from o", ()),
        ("id > 0", "id > 1", None),
        ("tag from o", "tag from o join items i on i.k = o.id", None),
        ("tag from o", "tag from o {% if is_incremental() %} limit 1 {% endif %}", None),
        ("select id", "selec id", None),
    ],
)
def test_a_change_touches_some_columns_or_all(old, new, touched):
    before, after = (SqlLineage(manifest_of(sql)).query("m") for sql in (SQL, SQL.replace(old, new)))
    assert touched_columns(outline(before, {}), outline(after, {}), after) == touched
