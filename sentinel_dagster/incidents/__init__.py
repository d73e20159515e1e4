"""Turns findings into incidents, and incidents into notifications. This package has no I/O and no clock."""
