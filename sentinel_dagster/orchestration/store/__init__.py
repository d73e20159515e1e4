"""History, judgements, silences and the sensor's state, as Dagster events."""
