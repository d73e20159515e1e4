select country, count(*) as customers, sum(mrr) as mrr
from {{ ref('dim_customers') }}
where state = 'active'
group by country
