{{ config(materialized='view') }}
select id as invoice_id, number as invoice_number, billed_to as customer_id, issued as issued_at, synced as synced_at
from {{ source('billing', 'invoices') }}
