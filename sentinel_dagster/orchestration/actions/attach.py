"""Profiles a table for an asset that writes its own output."""

from typing import Any

import dagster as dg

from ...profiling.kinds import is_one_shot
from ...profiling.privacy import without_private
from ...records.errors import Unmeasurable
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ..capture.io_managers import attach_profile
from ..capture.outputs import Measured, measure_table
from ..check_step.asset_step import judge_in_step
from ..definitions.partitions import Split, partitions_in_run
from ..definitions.project import KeyLike, as_key
from ..guard import guarded


def attach(context: dg.AssetExecutionContext, table: Any, *, asset_key: KeyLike | None = None) -> None:
    """Puts a table's profile into the materialization that this step is about to record. Never raises.

    Args:
        context: The running asset's.
        table: What was written, or its `Profile`. A lazy table is evaluated, so don't give the plan that wrote it.
        asset_key: Which asset of a multi-asset the table is.
    """

    def measure(policy: Policy, split: Split | None) -> Measured:
        if len(keys) > 1:
            raise Unmeasurable("This step makes several assets: say which one with attach(…, asset_key=…).")
        if isinstance(table, Profile):
            return without_private(table, policy)
        if is_one_shot(table):
            raise Unmeasurable("attach() would use up this stream: give it a table, or the path that was written.")
        spec = context.assets_def.specs_by_key[next(iter(keys))]
        return measure_table(table, spec, policy, partitions_in_run(context, spec), split)

    with guarded(dg.get_dagster_logger(), "attach a profile"):
        keys = context.selected_asset_keys if asset_key is None else {as_key(asset_key)}
        for key in keys:
            attach_profile(context, key, table, measure, judge_in_step)
