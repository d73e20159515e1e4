# `dagster dev` reads this where DAGSTER_HOME is unset.
telemetry:
  enabled: false
