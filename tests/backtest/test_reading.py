"""A file as people save it gives the table that a clean one gives, or a message that names the cause."""

import gzip
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentinel_dagster.backtest.table_files import read_table
from sentinel_dagster.csv_files.reader import read_csv

CLEAN = "day,city,amount,paid\n2024-03-01,Köln,1200.5,true\n2024-03-02,Oslo,,false\n2024-03-13,Oslo,7.25,true\n"
TABLE = pl.DataFrame(
    {
        "day": [date(2024, 3, 1), date(2024, 3, 2), date(2024, 3, 13)],
        "city": ["Köln", "Oslo", "Oslo"],
        "amount": [1200.5, None, 7.25],
        "paid": [True, False, True],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")

SAVED = {
    "clean": CLEAN,
    "byte order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "a separator ends each line": CLEAN.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "a title": "Sales, by city\n\n" + CLEAN,
    "a padded title": "Sales,,,\n,,,\n" + CLEAN,
    "group names": "Where,,What,\n" + CLEAN,
    "a separator line": "sep=;\n" + SEMICOLONS,
    "units": CLEAN.replace("paid\n", "paid\n,,EUR,\n"),
    "a total": CLEAN + "Total,,1207.75,\n",
    "a total with a date": CLEAN + "2024-03-13,Total,1207.75,\n",
    "a total with a count": CLEAN + "Total (3 rows),,1207.75,\n",
    "exponents with decimal commas": SEMICOLONS.replace("1200.5", "1,2005E+03").replace(".", ","),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1200", "1\u00a0200"),
    "thousands commas and a currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("7.25", "$7.25"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "a spreadsheet's error": CLEAN.replace(",,", ",#DIV/0!,"),
    "capital booleans": CLEAN.replace("true", "TRUE"),
    "a word for a missing number": CLEAN.replace(",,", ",tbd,"),
    "a dash for a missing number": CLEAN.replace(",,", ",-,"),
    "UTF-16": CLEAN.encode("utf-16"),
    "big-endian UTF-16 with tabs": ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-be"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table [1].csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "table [1].csv", **options).table

    return read


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_same_table(read, form):
    assert read(SAVED[form]).equals(TABLE)


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        ("13/03/2024", date(2024, 3, 13)),
        ("3/13/2024", date(2024, 3, 13)),
        ("13.03.24", date(2024, 3, 13)),
        ("2024/3/13", date(2024, 3, 13)),
        ("13-Mar-24", date(2024, 3, 13)),
        ('"March 13, 2024"', date(2024, 3, 13)),
        ("2024-03-13T09:30:00.250", datetime(2024, 3, 13, 9, 30, 0, 250_000)),
        ("3/13/2024 9:30 PM", datetime(2024, 3, 13, 21, 30)),
        ("2024-03-13 09:30:00+05:30", datetime(2024, 3, 13, 4, tzinfo=UTC)),
        ("2024-03-13 09:30:00+01", datetime(2024, 3, 13, 8, 30, tzinfo=UTC)),
        ("2024-03-13 09:30:00 UTC", datetime(2024, 3, 13, 9, 30, tzinfo=UTC)),
    ],
)
def test_common_spellings_of_a_time_are_read(read, spelt, meant):
    assert read(f"at,n\n{spelt},1\n")["at"].to_list() == [meant]


def test_day_and_month_are_never_guessed(read, caplog):
    text = "day,at\n01/02/2024,01/02/2024 09:30\n"
    assert read(text)["day"].to_list() == ["01/02/2024"]
    assert "--time-format %d/%m/%Y or %m/%d/%Y" in caplog.text
    assert read(text, time_format="%d/%m/%Y").row(0) == (date(2024, 2, 1), datetime(2024, 2, 1, 9, 30))


def test_another_column_settles_what_a_comma_means_and_an_assumption_is_said(read, caplog):
    assert read("a;b\n1,250;0,5\n").row(0) == (1.25, 0.5)
    assert read("a;b\n1.250;0,5\n").row(0) == (1250, 0.5)
    assert not caplog.text
    assert read("a;b\n1,250;5\n").row(0) == (1250, 5)
    assert "'1,250' is read as a thousands separator" in caplog.text


@pytest.mark.parametrize("spelt", ["(12.50)", "($12.50)", "$ (12.50)", "12.50-", "\u221212.50", "-$12.50", '"(12,50)"'])
def test_an_accountants_negative_is_negative(read, spelt):
    assert read(f"a,b\n1,7\n1,{spelt}\n")["b"].to_list() == [7, -12.5]


def test_an_accountants_zero_is_zero_and_a_column_of_mostly_dashes_is_numbers(read):
    assert read("a,b\n" + "$ -,-\n" * 3 + "$(1.50),2\n").rows() == [(0, None)] * 3 + [(-1.5, 2)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("region,n\nEU,1\nNA,NA\nEU,3\n", "In 'region', 'NA' is read as missing"),
        (CLEAN.partition("\n")[2], "Row 1 is read as the header, though it holds '2024-03-01'"),
    ],
)
def test_a_guess_that_loses_data_is_said(read, caplog, text, said):
    read(text)
    assert [said in message for message in caplog.messages] == [True]


def test_a_stray_cell_among_numbers_is_missing_and_is_named_by_its_row_in_the_file(read, caplog):
    table = read("Sales\n\na,b\n1,about 2\n" + "1,2\n" * 300)
    assert (table["b"].dtype, table["b"].null_count()) == (pl.Int64, 1)
    assert "In 'b', 1 of 301 cells are read as missing: row 4 holds 'about 2'" in caplog.text


@pytest.mark.parametrize("labels", [["5+"] * 4, ["AB", "CD", "EF", "GH"]])
def test_labels_among_numbers_stay_text_and_that_is_said(read, caplog, labels):
    assert read("a,b\n" + "1,2\n" * 20 + "".join(f"1,{label}\n" for label in labels))["b"].to_list()[20:] == labels
    assert f"'b' is read as text, because row 22 holds {labels[0]!r}" in caplog.text


def test_awkward_names_and_values_survive(read):
    table = read(',*,^a$,a,a\n0,"x\ny",5" pipe,123456789012345678901,007\n1,z,w,123456789012345678902,008\n')
    assert table.columns == ["column 1", "*", "^a$", "a", "a (5)"]
    assert table.row(0) == (0, "x\ny", '5" pipe', "123456789012345678901", 7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (CLEAN + "2024-03-14,Os", "Row 5 .* has 2 cells, and the header has 4"),
        (CLEAN + "2024-03-14,Oslo, Norway,1,true\n", "Row 5 .* has 5 cells"),
        (CLEAN + '2024-03-14,Oslo,1,"true\n2024-03-15,Oslo,1,true\n', "Row 5 .* never closed"),
        ("Sales\n\n" + CLEAN + "\n,,,\n2024-03-14,Os", "Row 9 .* has 2 cells"),
        (b"PAR1 cut short", "could not be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_compressed_file_is_unpacked_but_not_beyond_the_limit(tmp_path):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert read_table(tmp_path / "table.csv.gz").table.equals(TABLE)
    with pytest.raises(ValueError, match="Save it as Parquet"):
        read_csv(tmp_path / "table.csv.gz", max_bytes=len(CLEAN) - 1)


def test_a_folder_of_parquet_files_gives_its_partition_column_and_columns_added_later(tmp_path):
    for day, columns in (("2024-03-01", {"a": [1]}), ("2024-03-02", {"a": [2], "b": ["x"]})):
        (tmp_path / f"day={day}").mkdir()
        pl.DataFrame(columns).write_parquet(tmp_path / f"day={day}" / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "_temporary").mkdir()
    pl.DataFrame({"a": [3]}).write_parquet(tmp_path / "_temporary" / "part-0.parquet")
    assert read_table(tmp_path).table.select("day", "b").rows() == [(date(2024, 3, 1), None), (date(2024, 3, 2), "x")]


def test_a_spreadsheet_is_refused_by_name(tmp_path):
    (tmp_path / "table.xlsx").touch()
    with pytest.raises(ValueError, match="Save the table as CSV"):
        read_table(tmp_path / "table.xlsx")


@given(st.lists(st.sampled_from([*',;"\n\t\0 a*', "1", "1,5", "2024-03-01", "1/2/24", "Total", "9:30"])).map("".join))
def test_any_text_gives_a_table_or_a_plain_error(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with suppress(ValueError):
        assert isinstance(read_table(tmp_path / "table.csv").table, pl.DataFrame)
