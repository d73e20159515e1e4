{{ config(materialized="view") }}

select order_id, customer_id, channel, amount from {{ ref("raw_orders") }}
