"""Sends each channel the messages that are due."""
