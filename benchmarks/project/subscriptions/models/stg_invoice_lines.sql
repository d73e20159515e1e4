{{ config(materialized='view') }}
select document as invoice_id, line_no, item, quantity, {{ net_amount('cents', 'discount') }} as amount
from {{ source('billing', 'invoice_lines') }}
