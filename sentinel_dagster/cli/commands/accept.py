"""Defines `sentinel accept`, which makes a change the new normal."""

from typing import Any

import click

from ...records.wording import listed, printable
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import finding_json, show, show_json


@click.command()
@click.argument("key")
@click.option("--partition", help="Default: what fails now.")
@click.option("--check", help="Only this check, such as schema.")
@click.option("--column", help="Only the findings about this column.")
@click.option("--undo", is_flag=True, help="Withdraw the latest acceptance.")
@click.option("--reason", type=printable, default="", help="Why it is the new normal.")
@click.option("--by", type=printable, help="Who. Default: your user name.")
@project_options
@json_option
def command(key: str, location: CodeLocation, as_json: bool, **options: Any) -> None:
    """Make a failing batch and its symptoms, or one finding, the new normal.

    \b
    sentinel accept silver/orders --reason "we opened in Spain"
    sentinel accept silver/orders --check schema --column fax
    """
    instance = open_instance()
    asset = location.key(instance, key)

    from ...orchestration.actions.accept import accept_with_symptoms

    (first, batch), *others = accept_with_symptoms(instance, asset, **options)
    accepted = [finding for finding in batch.findings if finding.resolution == "accepted"]
    if as_json:
        about: dict[str, Any] = {"asset": first, "partition": batch.partition, "at": batch.at}
        about["along_with"] = [{"asset": name, "partition": each.partition} for name, each in others]
        findings = {"findings": list(map(finding_json, accepted)), "failing": list(map(finding_json, batch.anomalies))}
        show_json(about | {"acceptance": batch.acceptance} | findings)
        return
    undo = options["undo"]
    which = f"partition {batch.partition}" if batch.partition else f"batch of {batch.at:%Y-%m-%d %H:%M %Z}"
    state = "is no longer accepted" if undo else "is accepted in part" if batch.anomalies else "is the new normal"
    show(f"{first}: the {which} {'has lost its latest acceptance' if undo and accepted else state}.")
    show(*(f"  {finding.check}: {finding.message}" for finding in accepted))
    show(*(f"  Still failing {finding.check}: {finding.message}" for finding in batch.anomalies))
    if places := [" ".join(filter(None, (name, each.partition))) for name, each in others]:
        show(f"{'Also withdrawn' if undo else 'Also accepted'}: {listed(places, most=20)}.")
