"""An ordinary dbt project in Dagster. Only the last line is sentinel's."""

from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

import sentinel_dagster as sentinel

shop = DbtProject(Path(__file__).parent)


@dbt_assets(manifest=shop.manifest_path)
def shop_assets(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()


defs = sentinel.monitor(dg.Definitions(assets=[shop_assets], resources={"dbt": DbtCliResource(shop)}))
