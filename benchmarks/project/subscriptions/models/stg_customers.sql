{{ config(materialized='view') }}
select id as customer_id, company, country, plan as plan_id, seats, state, created as signed_up_at, modified as updated_at
from {{ source('billing', 'customers') }}
