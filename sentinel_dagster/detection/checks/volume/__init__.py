"""The volume check judges the row counts of a table and of its segments."""
