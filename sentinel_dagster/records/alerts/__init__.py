"""The values that alerting works with."""
