"""From an application's jobs to budgets, advice, reads and writes."""
