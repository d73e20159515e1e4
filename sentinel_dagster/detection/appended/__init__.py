"""Appended tables, which are judged by what was added as well as whole: one bad load hardly moves the whole."""
