"""Turns an application's jobs into budget results, advice, reads and writes."""
