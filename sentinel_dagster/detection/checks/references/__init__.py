"""The references check judges a table against other tables: its orphans, and its totals that match a parent's."""
