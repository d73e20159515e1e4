{{ config(materialized='incremental', unique_key=['invoice_id', 'line_no']) }}
select l.invoice_id, l.line_no, i.customer_id, i.issued_at, l.item, l.quantity, l.amount, i.synced_at
from {{ ref('stg_invoice_lines') }} as l
join {{ ref('stg_invoices') }} as i on i.invoice_id = l.invoice_id
{% if is_incremental() %}
where i.synced_at > (select max(synced_at) from {{ this }})
{% endif %}
