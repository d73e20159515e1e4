"""Sets bad rows aside, and judges their rate."""

from ...records.settings.checks import Check, register

CHECK = "quarantine"
METRIC = "quarantine_rate"

register(
    Check(
        CHECK,
        "Fails when the share of rejected rows passes its limit, or creeps toward it.",
        feature=f"{__name__}.orchestration.feature:Quarantine",
        default=False,
        requested=lambda policy: policy.max_quarantine_rate is not None,
        blocks_with_all=True,
        charts={METRIC: ("Quarantined rows", "share")},
    )
)
