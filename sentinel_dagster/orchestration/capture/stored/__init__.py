"""Finds the table that an asset wrote itself, in a database or in files, and reads it in the check step."""
