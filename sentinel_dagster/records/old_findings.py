"""Brings up the findings that were stored as one sentence. This is the only code that reads a sentence back."""

import re
from typing import Any

from .errors import without_values
from .personal import is_personal_name, may_identify, without_personal

Fields = dict[str, Any]

_ACCEPTED = re.compile(r"Accepted by (.*?)(?: \((.*?)\))?: ", re.DOTALL)
_IN_LOAD = re.compile(r"In the ([\d,]+) rows? added: ")
_RULES_WITHOUT_VALUES = ("rescaled", "format", "swapped", "truncated", "infinite")


def migrate_finding(old: Fields) -> Fields:
    """Turns the JSON of an old finding into today's, without private values. An acceptance can still be undone."""
    new = {name: value for name, value in old.items() if name != "message"}
    text, evidence = old["message"], dict(old.get("evidence", {}))
    was = evidence.pop("was", {"severity": "MEDIUM"})  # The first release didn't keep the severity.
    if old.get("resolution") == "accepted" and (prefix := _ACCEPTED.match(text)):
        new["accepted"], text = {"by": prefix[1], "reason": prefix[2] or "", **was}, text[prefix.end() :]
    if evidence.pop("in_load", False) and (prefix := _IN_LOAD.match(text)):
        new["load_rows"], text = int(prefix[1].replace(",", "")), text[prefix.end() :]
    return _without_private(new | {"note": text, "evidence": evidence})


def _without_private(finding: Fields) -> Fields:
    """Removes the values that today's finding would not quote. A segment keeps its name, as the user asked for it."""
    if finding.get("segment") is not None:
        return finding
    text, column, where = finding["note"], finding.get("column") or "", finding.get("where", {})
    hidden = {name for name, value in where.items() if may_identify(value) or is_personal_name(name, "text")}
    for name in hidden:
        text = re.sub(rf"{re.escape(name)} = ('([^']|'')*'|\S+)", lambda _: f"{name} has one particular value", text)  # noqa: B023
    sql = finding.get("predicate") or ""
    quotes_values = finding["check"] == "distribution" and finding["rule"] not in _RULES_WITHOUT_VALUES
    is_private = is_personal_name(column, "text") or without_personal(text) != text
    if finding["status"] == "unknown":
        text = without_values(text)
    elif column and quotes_values and is_private:
        text = f"The values of the private column {column} have changed."
    if hidden or without_personal(sql) != sql or (is_private and finding["check"] == "distribution"):
        finding |= {"predicate": None, "query": None, "where": {n: v for n, v in where.items() if n not in hidden}}
    return finding | {"note": without_personal(text)}


def migrate_findings(holder: Fields) -> Fields:
    """Migrates the "findings" of an old record, such as a judgement or a batch."""
    return holder | {"findings": [migrate_finding(finding) for finding in holder.get("findings", ())]}
