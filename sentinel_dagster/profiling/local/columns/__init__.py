"""One way to read a column, whichever library holds it."""
