"""Column lineage from the SQL of dbt's models. It needs only a manifest, and parses a model when first asked of it."""
