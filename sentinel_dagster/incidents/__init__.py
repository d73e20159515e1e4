"""From findings to notifications. Pure: no I/O and no clock."""
