"""`sentinel coverage`."""

import os
from collections import Counter
from collections.abc import Sequence

import click
from dotenv import load_dotenv

from ...records.coverage import Coverage, Extent
from ...records.wording import counted
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table, text

_TALLY: dict[Extent | None, str] = {
    "full": "in full",
    "counts": "by counts",
    "schema": "by schema",
    "none": "not measured",
    None: "yet to run",
}


@click.command()
@project_options
@json_option
def command(location: CodeLocation, as_json: bool) -> None:
    """List how much of each asset is measured, and the line that would improve it.

    Without DAGSTER_HOME it says what the definitions promise.
    """
    load_dotenv(".env")
    instance, project = open_instance() if os.getenv("DAGSTER_HOME") else None, location.project()

    from ...orchestration.check_step.coverage import coverage
    from ...orchestration.store.spending import recent_spending

    assets, spending = coverage(instance, project), recent_spending(instance, project) if instance else {}
    if as_json:
        show_json({"assets": assets, "spending": spending})
    else:
        _show(assets)
        for when, spent in spending.items():
            show("", text(spent.sentence(when)))


def _show(assets: Sequence[Coverage]) -> None:
    counts = Counter(None if each.expected else each.measured for each in assets)
    tally = ", ".join(f"{counts[extent]:,} {words}" for extent, words in _TALLY.items() if counts[extent])
    rows = (
        [
            each.asset,
            f"{each.expected} once it runs" if each.expected else each.measured,
            each.reason,
            each.advice or "",
        ]
        for each in assets
    )
    show(
        text(f"{counted(len(assets), 'asset')}: {tally}", "bold"),
        "",
        table("Asset", "Measured", "Why", "Add", rows=rows),
    )
    if private := [[each.asset, column, reason] for each in assets for column, reason in each.private.items()]:
        advice = 'No value of these columns is stored. Policy(public=["column"]) overrides a guess.'
        show("", text(advice, "bold"), "", table("Asset", "Private column", "Why", rows=private))
