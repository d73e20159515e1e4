select day, sum(amount) as refunded from {{ source("raw", "refunds") }} group by day
