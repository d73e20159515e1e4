"""`sentinel accept`."""

import click

from ...records.wording import printable
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import finding_json, show, show_json


@click.command()
@click.argument("key")
@click.option("--partition", help="Default: the newest batch.")
@click.option("--reason", type=printable, default="", help="Why it is the new normal.")
@click.option("--by", type=printable, help="Who. Default: your user name.")
@project_options
@json_option
def command(
    key: str, partition: str | None, reason: str, by: str | None, location: CodeLocation, as_json: bool
) -> None:
    """Make an asset's newest batch the new normal, and turn its checks green.

    \b
    sentinel accept silver/orders --reason "we opened in Spain"
    """
    instance = open_instance()
    asset = location.key(instance, key)

    from ...orchestration.actions.accept import accept

    batch = accept(instance, asset, partition=partition, by=by, reason=reason)
    accepted = [finding for finding in batch.findings if finding.resolution == "accepted"]
    if as_json:
        findings = [finding_json(finding) for finding in accepted]
        about = {"asset": asset.to_user_string(), "partition": batch.partition, "at": batch.at}
        show_json(about | {"acceptance": batch.acceptance, "findings": findings})
        return
    which = f"partition {batch.partition}" if batch.partition else f"batch of {batch.at:%Y-%m-%d %H:%M %Z}"
    show(f"{asset.to_user_string()}: the {which} is the new normal." + ("" if accepted else " It had no anomalies."))
    show(*(f"  {finding.check}: {finding.message}" for finding in accepted))
