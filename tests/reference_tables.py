"""The manual's tables that come from the code. `python -m tests.reference_tables` writes them again."""

import inspect
import re
from datetime import timedelta
from enum import Enum
from pathlib import Path

import sentinel_dagster as sentinel
from sentinel_dagster.cli import COMMANDS
from sentinel_dagster.records.settings.checks import CHECK_PREFIX, CHECKS

DOCS = Path(__file__).parent.parent / "docs"


def with_rows(page, header, meanings):
    rows = "".join(f"| `{name}` | {meaning} |\n" for name, meaning in meanings.items())
    return re.sub(rf"({re.escape(header)}\n\|[-|]+\n)(\|.*\n)*", lambda table: table[1] + rows, page)


def with_defaults(page, defaults):
    def cell(value):
        if isinstance(value, timedelta):
            return f" {value / timedelta(hours=1):g} hours "
        value = value.value if isinstance(value, Enum) else value
        return " " if value in (None, (), {}) else f" `{value!r}` ".replace("'", '"')

    return re.sub(r"(?m)^\| `(\w+)` \|[^|]*\|", lambda row: f"| `{row[1]}` |{cell(defaults[row[1]])}|", page)


def defaults():
    options = inspect.signature(sentinel.monitor).parameters.values()
    return {name: field.default for name, field in sentinel.Policy.model_fields.items()} | {
        option.name: option.default for option in options if option.kind is option.KEYWORD_ONLY
    }


def pages():
    checks, cli, policies = (DOCS / f"{name}.md" for name in ("checks", "cli", "policies"))
    descriptions = {CHECK_PREFIX + name: check.description for name, check in CHECKS.items()}
    return {
        checks: with_rows(checks.read_text(), "| Check | What it does |", descriptions),
        cli: with_rows(cli.read_text(), "| Command | What it does |", COMMANDS),
        policies: with_defaults(policies.read_text(), defaults()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
