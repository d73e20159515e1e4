"""Defines what users set, and the checks that they can name."""
