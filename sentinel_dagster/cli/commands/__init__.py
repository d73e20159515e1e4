"""Holds a module for each command in `cli.COMMANDS`, which defines it as `command`."""
