"""Runs the Spark checks in Dagster: a step notes what Spark did for it, and the checks judge that."""
