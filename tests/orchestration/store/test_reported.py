import pytest

from sentinel_dagster.orchestration.store.reported import logical_type

SPELLINGS = {
    "number": "BIGINT|int32|UInt8|NUMBER(38,0)|numeric|double precision|DECIMAL(10,2)|LongType()|Nullable(Int8)",
    "text": "VARCHAR(16777216)|character varying|text|STRING|large_string|Utf8|category|StringType()",
    "timestamp": "TIMESTAMP_NTZ|timestamp with time zone|datetime64[ns]|DATETIME2",
    "date": "DATE|date32[day]",
    "time": "time without time zone",
    "duration": "INTERVAL|timedelta64[ns]",
    "boolean": "BOOLEAN|bool",
    "binary": "bytea|BYTES|varbinary",
    "list": "ARRAY<INT64>|INTEGER[]|list<item: string>",
    "struct": "STRUCT<a INT64>|map<string,int>",
    "unknown": "|null|object",
    "other": "GEOGRAPHY|jsonb",
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_each_engines_spelling_gives_one_logical_type(kind):
    names = SPELLINGS[kind].split("|")
    assert {name: logical_type(name) for name in names} == dict.fromkeys(names, kind)
