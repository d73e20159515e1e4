"""`quarantine()`, the counts that it leaves in a materialization, and the check that reads them."""
