"""The restatement check: settled periods that no longer hold what they did."""
