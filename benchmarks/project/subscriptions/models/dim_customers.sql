select
    c.customer_id, c.company, c.country, c.plan_id, p.name as plan_name, c.seats, c.state, c.signed_up_at,
    case when c.state = 'active' then c.seats * p.seat_cents / 100 else 0 end as mrr
from {{ ref('stg_customers') }} as c
join {{ source('billing', 'plans') }} as p on p.id = c.plan_id
