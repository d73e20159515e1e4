"""Adds to an alert what its findings don't say: the likely cause, and the assets at risk."""
