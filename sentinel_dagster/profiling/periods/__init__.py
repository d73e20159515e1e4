"""Reads a table by period, in the same way for every engine.

`planning` decides what to group by, an engine adds its groups to a `Tally`, and `building` makes the stored record.
"""
