sources:
  - name: raw
    tables:
      - name: orders
      - name: refunds

models:
  - name: orders
    config:
      meta:
        sentinel: # Optional: any field of sentinel.Policy.
          min_rows: 100
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: country
        data_tests: [not_null]
  - name: daily_refunds
    columns:
      - name: day
        data_tests: [unique]
