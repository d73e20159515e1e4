"""What Spark did: from an event log or a live session to stages, advice, budgets, reads and writes."""
