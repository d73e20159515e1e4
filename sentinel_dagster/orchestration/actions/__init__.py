"""Does what people ask for outside a run: history, acceptances, seeds, exports and the report."""
