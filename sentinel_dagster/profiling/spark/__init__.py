"""Profiling on the cluster. Only counts and a bounded sample reach the driver."""

from .engine import profile_spark

__all__ = ["profile_spark"]
