"""Turns plain records into self-contained HTML pages."""
