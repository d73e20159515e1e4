"""Quarantine, Spark and models. Each plugs into the core, which imports none of them."""
