"""What is kept of a dbt command."""

import json

from sentinel_dagster.orchestration.capture.dbt_artifacts import _read_command

PROFILES = """
shop:
  outputs:
    prod: {type: postgres, schema: "{{ var('tenant') }}", password: "{{ var('pw') }}"}
"""
PROJECT = """
on-run-start: ["create secret (key_id '{{ var('s3') }}')"]
models: {+enabled: "{{ var('on') }}", +meta: {a: "{{ var('api_token') }}", b: "{{ var('feed') }}"}}
"""
HARMLESS = {"tenant": "eu", "on": True}
SECRETS = {"pw": "hunter2", "api_token": "hunter3", "feed": "https://ana:hunter4@feed"}


def manifest(**tables):
    return {"nodes": {name: {"relation_name": table} for name, table in tables.items()}, "sources": {}}


def command(folder, defined, actual, **options):
    arguments = {"vars": HARMLESS | SECRETS | {"s3": "hunter5", "unused": 1}}
    results = {"metadata": {"invocation_id": "a"}, "args": arguments, "results": []}
    files = {"profiles.yml": PROFILES, "dbt_project.yml": PROJECT, "run_results.json": json.dumps(results)}
    for name, text in (files | {"manifest.json": json.dumps(actual)}).items():
        (folder / name).write_text(text)
    return _read_command(folder / "run_results.json", folder, defined, **options)


def test_a_variable_that_may_be_a_credential_is_only_ever_read_from_disk(tmp_path):
    stored, on_disk = (command(tmp_path, manifest(), manifest(), with_secrets=each) for each in (False, True))
    assert (stored.variables, stored.lacks_variables) == (HARMLESS, True) and "hunter" not in stored.as_json()
    assert (on_disk.variables, on_disk.lacks_variables) == (HARMLESS | SECRETS, False)


def test_a_table_that_the_command_did_not_build_is_found_in_its_target_too(tmp_path):
    defined = {"a": "db.ci.a", "b": "db.ci.b", "mart": "db.ci.mart", "fixed": "db.ci.fixed", "raw": "db.raw.raw"}
    actual = defined | {"a": "db.prod.a", "b": "db.prod.b", "mart": "db.marts.mart"}
    found = command(tmp_path, manifest(**defined), manifest(**actual))
    assert {name: found.relation(name, table) for name, table in defined.items()} == actual
    assert set(found.relations) == {"mart", "fixed"}
