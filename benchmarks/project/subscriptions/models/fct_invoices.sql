with billed as (
    select invoice_id, count(*) as line_count, sum(amount) as billed
    from {{ ref('stg_invoice_lines') }}
    group by invoice_id
),

paid as (
    select reference, min(received) as paid_at, sum(cents) / 100 as paid
    from {{ source('billing', 'payments') }}
    group by reference
)

select i.invoice_id, i.invoice_number, i.customer_id, i.issued_at, b.line_count, b.billed, p.paid_at, p.paid
from {{ ref('stg_invoices') }} as i
join billed as b on b.invoice_id = i.invoice_id
left join paid as p on p.reference = i.invoice_number
