"""The schema check: columns and their types."""
