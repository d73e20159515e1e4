"""The distribution check judges what the values of each column look like."""
