"""Findings for the alert tests to start from."""

from sentinel_dagster.records.finding import Finding


def failed(check="volume", severity="HIGH", message=None, **more):
    return Finding(
        check=check, rule="drop", status="fail", severity=severity, message=message or f"{check} is off.", **more
    )


def passed(check="volume", **more):
    return Finding(check=check, rule="drop", status="pass", message=f"{check} is as usual.", **more)
