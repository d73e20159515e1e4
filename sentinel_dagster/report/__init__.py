"""Plain records -> one self-contained HTML page."""
