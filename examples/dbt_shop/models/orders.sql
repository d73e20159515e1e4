select orders.order_id, orders.channel, orders.amount, customers.country
from {{ ref("stg_orders") }} as orders
join {{ ref("raw_customers") }} as customers using (customer_id)
