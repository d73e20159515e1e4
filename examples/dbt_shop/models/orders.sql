select orders.order_id, orders.day, orders.channel, orders.amount, customers.country
from {{ ref("stg_orders") }} as orders
join {{ ref("customers") }} as customers on orders.customer_id = customers.customer_id
