"""The nulls check: null rates, of the table and of its segments."""
