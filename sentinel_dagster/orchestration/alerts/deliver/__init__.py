"""Sends each channel what it is owed."""
