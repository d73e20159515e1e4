"""Runs quarantine in Dagster: `quarantine()` leaves counts in a materialization, and the check reads them."""
