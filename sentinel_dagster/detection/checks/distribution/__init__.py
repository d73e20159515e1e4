"""The distribution check: what the values of each column look like."""
