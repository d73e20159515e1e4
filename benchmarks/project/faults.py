"""The faults. Each strikes between a source's load and the next build. In their SQL, `$today` is that day."""

from dataclasses import dataclass

from timetable import Edit


@dataclass(frozen=True)
class Fault:
    origin: str
    """The asset at which one incident should open."""
    damage: str
    """A query that measures the harm after the build. It must give 0 without the fault, and more with it."""
    cause: str | Edit
    """A statement that spoils the warehouse, or a deploy."""
    after: str = "billing"
    """The source after whose load it strikes."""


REVENUE_GAP = "select round(abs((select sum({}) from {}) - (select sum({}) from {})))"
"""The difference between two sums, each given as an expression and a table."""

FAULTS = {
    # A dozen lines are corrected, and both versions are kept.
    "repeated_composite_key": Fault(
        "billing/invoice_lines",
        "select count(*) - count(distinct (document, line_no)) from billing.invoice_lines",
        """
        insert into billing.invoice_lines
        select * replace (quantity + 1 as quantity, cents + cents // quantity as cents)
        from billing.invoice_lines where line_no = 1 order by document desc limit 12
        """,
    ),
    # Two runs of the snapshot overlapped, and each wrote a current row.
    "two_current_rows": Fault(
        "customer_history",
        "select count(*) - count(distinct customer_id) from customer_history where dbt_valid_to is null",
        """
        insert into customer_history
        select * replace (md5(dbt_scd_id) as dbt_scd_id, dbt_valid_from + interval 1 minute as dbt_valid_from)
        from customer_history where dbt_valid_to is null order by updated_at desc, customer_id limit 20
        """,
    ),
    # The join takes every version of a customer, and no longer just the current one.
    "join_fans_out": Fault(
        "revenue_by_plan",
        REVENUE_GAP.format("revenue", "revenue_by_plan", "amount", "fct_invoice_lines"),
        Edit("models/revenue_by_plan.sql", " and h.dbt_valid_to is null", ""),
    ),
    # Discounts are no longer taken off. No model's own file changes.
    "macro_changed": Fault(
        "stg_invoice_lines",
        REVENUE_GAP.format("billed", "fct_invoices", "cents * (100 - discount) / 10000", "billing.invoice_lines"),
        Edit("macros/net_amount.sql", "{{ discount_percent }}", "0"),
    ),
    # The export leaves out half of the cancelled customers, whose invoices and usage remain.
    "parent_loses_keys": Fault(
        "billing/customers",
        "select count(*) from billing.invoices where billed_to not in (select id from billing.customers)",
        "delete from billing.customers where state = 'cancelled' and id % 2 = 0",
    ),
    # The card processor drops the leading zeros of the invoice's number.
    "ids_in_another_format": Fault(
        "billing/payments",
        "select count(*) from billing.payments anti join billing.invoices on reference = number where method = 'card'",
        """
        update billing.payments set reference = replace(reference, 'INV-00', 'INV-')
        where method = 'card' and received >= $today - 1
        """,
    ),
    # A third of the load is stamped just before the model's watermark. The source has every row, and the model doesn't.
    "incremental_misses_rows": Fault(
        "fct_invoice_lines",
        REVENUE_GAP.format("amount", "fct_invoice_lines", "amount", "stg_invoice_lines"),
        "update billing.invoices set synced = synced - interval 1441 minute where synced >= $today and id % 3 = 0",
    ),
    # One feature reports seconds for minutes. Billing, which isn't loaded yet, is not at fault.
    "one_source_spoiled_other_pending": Fault(
        "app/usage",
        "select count(*) from fct_usage where minutes > 2 * actions",
        "update app.usage set minutes = minutes * 60 where feature = 'search' and received >= $today",
        after="app",
    ),
}
