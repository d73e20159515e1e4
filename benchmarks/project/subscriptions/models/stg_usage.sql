{{ config(materialized='view') }}
select tenant as customer_id, day as used_on, feature, actions, minutes, received as received_at
from {{ source('app', 'usage') }}
