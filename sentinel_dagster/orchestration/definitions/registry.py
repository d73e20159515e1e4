"""Finds the `Project` again, for code that holds only definitions or an asset's key."""

import warnings
from weakref import WeakKeyDictionary

import dagster as dg

from ...records.policy import Policy
from ...records.wording import suggestion
from .project import SENSOR_NAME, KeyLike, Project, as_key, known_name

_by_sensor: WeakKeyDictionary[dg.SensorDefinition, Project] = WeakKeyDictionary()
# Every step and sensor process loads the definitions, and so has called `monitor()`.
_by_asset: dict[str, Project] = {}


def register(project: Project, defs: dg.Definitions) -> None:
    _by_sensor.update({sensor: project for sensor in defs.sensors or () if sensor.name == SENSOR_NAME})
    _by_asset.update(dict.fromkeys(project.specs, project))


def is_monitored(defs: dg.Definitions) -> bool:
    return any(sensor.name == SENSOR_NAME for sensor in defs.sensors or ())


def project_of(defs: dg.Definitions) -> Project:
    for sensor in defs.sensors or ():
        if sensor in _by_sensor:
            return _by_sensor[sensor]
    raise ValueError("These definitions aren't monitored: wrap them in sentinel.monitor(), as the last step.")


def project_with(key: KeyLike) -> Project:
    """The project that this process last monitored with that asset in it."""
    if not _by_asset:
        raise ValueError("No definitions are monitored: wrap them in sentinel.monitor(), as the last step.")
    return _by_asset[known_name(key, _by_asset)]


def warn_if_misspelt(key: dg.AssetKey) -> None:
    """No error, since the asset's own definitions may be loaded later, or elsewhere."""
    name = key.to_user_string()
    if name not in _by_asset and (hint := suggestion(name, _by_asset)):
        warnings.warn(f"The loaded definitions have no asset {name!r}.{hint}", stacklevel=3)


def policy_of(key: KeyLike) -> Policy:
    """The asset's own policy, or the default where this process doesn't monitor it."""
    name = as_key(key).to_user_string()
    return _by_asset[name].policies.get(name, Policy()) if name in _by_asset else Policy()
