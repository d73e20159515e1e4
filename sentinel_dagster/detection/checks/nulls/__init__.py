"""The nulls check judges the null rates of a table and of its segments."""
