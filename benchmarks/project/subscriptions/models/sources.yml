sources:
  - name: app
    description: The product's own database, loaded at 02:00.
    tables:
      - name: usage
  - name: billing
    description: The billing system, loaded at 05:00.
    tables:
      - name: plans
      - name: customers
      - name: invoices
      - name: invoice_lines
      - name: payments
