"""Series, seasons and distances: numbers in, numbers out."""
