"""(table, rules) -> valid rows, rejected rows and their counts. Each engine is imported when a table needs it."""
