"""Proposes keys, references and matching totals from metadata, and words what was learned. It runs no query."""
