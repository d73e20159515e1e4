"""The steps, sensor and jobs that lead batches down the path in `judging`.

Each has its own way to get the table, and its own place to write events.
"""
