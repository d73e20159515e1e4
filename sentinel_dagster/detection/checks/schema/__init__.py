"""The schema check judges a table's columns and their types."""
