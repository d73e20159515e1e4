{{ config(materialized='incremental', unique_key=['customer_id', 'used_on', 'feature']) }}
select customer_id, used_on, feature, actions, minutes, received_at
from {{ ref('stg_usage') }}
{% if is_incremental() %}
where received_at > (select max(received_at) from {{ this }})
{% endif %}
