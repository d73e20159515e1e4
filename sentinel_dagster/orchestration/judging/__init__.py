"""The one path of every batch: `acquire` it, `settle` it, and `publish` the outcome.

The path takes plain values, and knows nothing of runs, steps or sensors. Its callers are in `check_step`.
"""
