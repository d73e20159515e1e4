"""Reads an event log, or a live session, into one model of an application."""
