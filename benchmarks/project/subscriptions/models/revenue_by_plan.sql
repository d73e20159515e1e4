select l.issued_at::date as issued_on, h.plan_id, count(distinct l.invoice_id) as invoices, sum(l.amount) as revenue
from {{ ref('fct_invoice_lines') }} as l
join {{ ref('customer_history') }} as h on h.customer_id = l.customer_id and h.dbt_valid_to is null
group by 1, 2
