snapshots:
  - name: customer_history
    relation: ref("customers")
    config:
      unique_key: customer_id
      strategy: check
      check_cols: [country]
