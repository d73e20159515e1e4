name: subscriptions
profile: subscriptions
flags:
  send_anonymous_usage_stats: false
models:
  subscriptions:
    +materialized: table
