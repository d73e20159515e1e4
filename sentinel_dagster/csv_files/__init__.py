"""Reads a CSV file, as people save it, into the table that a Parquet file would have given."""
