import runpy
import shutil
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import pytest

from tests.support.cli import sentinel
from tests.support.instances import sqlite_instance
from tests.support.projects import report

SHOP = Path(__file__).parent.parent / "support" / "shop.py"


@dataclass(frozen=True)
class Shop:
    """A folder with the shop as its definitions.py, and its DAGSTER_HOME."""

    folder: Path
    defs: dg.Definitions

    @property
    def home(self):
        return self.folder / "home"

    def sentinel(self, *arguments, **options):
        return sentinel(*arguments, **{"home": self.home, "cwd": self.folder, **options})

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.home))

    def materialize(self, asset, rows, **options):
        key = dg.AssetKey.from_user_string(asset)
        config = {"ops": {key.to_python_identifier(): {"config": {"rows": rows}}}}
        with self.instance() as instance:
            job = self.defs.resolve_implicit_global_asset_job_def()
            return job.execute_in_process(config, instance=instance, asset_selection=[key], **options)


@pytest.fixture(scope="session")
def broken_shop(tmp_path_factory):
    """raw/orders had 1,000 rows eight times, and then 100. Tests must not change it."""
    module = runpy.run_path(str(SHOP))
    shop = Shop(tmp_path_factory.mktemp("shop"), module["defs"])
    shutil.copy(SHOP, shop.folder / "definitions.py")
    with sqlite_instance(shop.home) as instance:
        for _ in range(8):
            report(instance, ["raw", "orders"], module["table"]())
    shop.materialize("raw/orders", 100)
    return shop


@pytest.fixture
def shop(broken_shop, tmp_path):
    """A copy of the broken shop."""
    return Shop(shutil.copytree(broken_shop.folder, tmp_path / "shop"), broken_shop.defs)
