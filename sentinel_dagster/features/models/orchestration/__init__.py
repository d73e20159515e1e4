"""Runs model validity in Dagster: the training baseline, the check, its sensor and the gate."""
