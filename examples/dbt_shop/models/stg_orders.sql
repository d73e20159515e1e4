{{ config(materialized="view") }}

select order_id, day, customer_id, channel, amount from {{ source("raw", "orders") }}
