"""Reads the references that a policy declares."""

from collections.abc import Mapping

from ...records.relations import Reference
from ...records.settings.policy import Policy
from ...records.wording import suggestion


def declared_references(asset: str, policy: Policy, assets: Mapping[str, object]) -> list[Reference]:
    """Turns each entry such as {"client_id": "crm/clients"} or {"client_id": "crm/clients.id"} into a reference."""
    references = []
    for column, target in (policy.references or {}).items():
        parent, _, key = (target, "", "") if target in assets else target.rpartition(".")
        if parent not in assets:
            problem = f"there is no asset {target!r}.{suggestion(target, assets)}"
            raise ValueError(f"In the policy of {asset}: references: {problem}")
        own, other = (tuple(filter(None, map(str.strip, names.split(",")))) for names in (column, key))
        if not own or (other and len(own) != len(other)):
            raise ValueError(f"In the policy of {asset}: references: {column!r} and {key!r} are not as many columns.")
        references.append(Reference(columns=own, parent=parent, parent_columns=other, found_by="policy"))
    return references
