"""Reads a dbt project's tables once, with no Dagster definitions or instance, and finds what was wrong in them."""
