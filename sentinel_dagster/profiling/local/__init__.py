"""The one engine for tables that this process can read."""
