models:
  - name: orders
    config:
      meta:
        sentinel: # Optional: any field of sentinel.Policy.
          min_rows: 100
    columns:
      - name: order_id
        data_tests: [unique, not_null]
