"""Brings up the findings that were stored as one sentence. This is the only code that reads a sentence back."""

import re
from typing import Any

Fields = dict[str, Any]

_ACCEPTED = re.compile(r"Accepted by (.*?)(?: \((.*?)\))?: ", re.DOTALL)
_IN_LOAD = re.compile(r"In the ([\d,]+) rows? added: ")


def migrate_finding(old: Fields) -> Fields:
    """Turns the JSON of an old finding into today's. Its message reads the same, and an acceptance can be undone."""
    new = {name: value for name, value in old.items() if name != "message"}
    text, evidence = old["message"], dict(old.get("evidence", {}))
    was = evidence.pop("was", {"severity": "MEDIUM"})  # The first release didn't keep the severity.
    if old.get("resolution") == "accepted" and (prefix := _ACCEPTED.match(text)):
        new["accepted"], text = {"by": prefix[1], "reason": prefix[2] or "", **was}, text[prefix.end() :]
    if evidence.pop("in_load", False) and (prefix := _IN_LOAD.match(text)):
        new["load_rows"], text = int(prefix[1].replace(",", "")), text[prefix.end() :]
    return new | {"note": text, "evidence": evidence}


def migrate_findings(holder: Fields) -> Fields:
    """Migrates the "findings" of an old record, such as a judgement or a batch."""
    return holder | {"findings": [migrate_finding(finding) for finding in holder.get("findings", ())]}
