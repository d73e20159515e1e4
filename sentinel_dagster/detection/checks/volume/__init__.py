"""The volume check: row counts, of the table and of its segments."""
