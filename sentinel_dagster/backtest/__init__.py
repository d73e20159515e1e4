"""Replays a table or a stored history, to show the alerts that would have been sent."""
