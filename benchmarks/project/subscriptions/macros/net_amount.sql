{% macro net_amount(cents, discount_percent) -%}
    round({{ cents }} * (100 - {{ discount_percent }}) / 10000, 2)
{%- endmacro %}
