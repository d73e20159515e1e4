"""What users set, and the list of checks that they can name."""
