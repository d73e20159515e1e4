"""What an alert says beyond its findings: the likely cause and the assets at risk."""
