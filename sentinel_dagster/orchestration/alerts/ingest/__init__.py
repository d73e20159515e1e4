"""From new events to updated incidents."""
