select
    c.customer_id, c.plan_name, count(distinct u.used_on) as active_days, coalesce(sum(u.minutes), 0) as minutes,
    max(u.used_on) as last_used_on
from {{ ref('dim_customers') }} as c
left join {{ ref('fct_usage') }} as u
    on u.customer_id = c.customer_id and u.used_on > (select max(used_on) - 30 from {{ ref('fct_usage') }})
group by c.customer_id, c.plan_name
