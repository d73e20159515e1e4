"""Sets bad rows aside, and judges their rate."""
