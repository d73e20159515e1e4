"""The statistics behind the checks: forecasts, seasons and distances. They know only arrays of numbers."""
