"""Stands in for a loader such as Fivetran: it delivers 90 days of a shop's data, with four planted faults."""

from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd

DAYS, CUSTOMERS = 90, 200


def sound_tables(today):
    """Gives the shop's tables up to yesterday. Only their dates depend on when this runs."""
    random = np.random.default_rng(0)
    days = [today - timedelta(age) for age in range(DAYS, 0, -1)]

    def rows(name, a_day):
        day = np.repeat(days, random.integers(0.9 * a_day, 1.1 * a_day, DAYS))
        amount = random.lognormal(3.5, 0.4, len(day)).round(2)
        return pd.DataFrame({f"{name}_id": range(len(day)), "day": day, "amount": amount})

    orders, refunds = rows("order", 120), rows("refund", 40)
    orders["customer_id"] = random.integers(CUSTOMERS, size=len(orders))
    orders["channel"] = random.choice(["web", "app", "phone"], len(orders))
    customers = pd.DataFrame({"customer_id": range(CUSTOMERS), "country": random.choice(["DE", "FR", "NL"], CUSTOMERS)})
    return orders, refunds, customers


def delivery(today, age):
    """Gives the source's tables and the customers, as the load whose newest day is `age` days old brings them."""
    orders, refunds, customers = sound_tables(today)

    # An old bad day, which nobody noticed: three quarters of its orders never came.
    orders = orders[(orders.day != today - timedelta(45)) | (orders.order_id % 4 == 0)].copy()

    # A new bad day: yesterday's amounts are in cents, and a third of its orders have no channel.
    yesterday = orders.day == today - timedelta(1)
    orders.loc[yesterday, "amount"] *= 100
    orders.loc[yesterday & (orders.order_id % 3 == 0), "channel"] = None

    if age == 1:
        # A restatement: a week of refunds that was closed a month ago comes again, with other amounts.
        week = refunds.day.between(today - timedelta(36), today - timedelta(30))
        refunds.loc[week, "amount"] = (1.2 * refunds.amount).round(2)

        # A broken join: the export of customers is cut short, so the model `orders` drops their orders.
        customers = customers.head(CUSTOMERS - 20)

    newest = today - timedelta(age)
    return {"orders": orders[orders.day <= newest], "refunds": refunds[refunds.day <= newest]}, customers


def export(customers, folder):
    """Writes the customers as a dbt seed."""
    (folder / "seeds").mkdir(exist_ok=True)
    customers.to_csv(folder / "seeds/customers.csv", index=False)


def load(tables, folder):
    """Replaces the tables of the source `raw`."""
    with duckdb.connect(folder / "shop.duckdb") as warehouse:
        warehouse.execute("create schema if not exists raw")
        for name, table in tables.items():
            warehouse.register("delivered", table)
            warehouse.execute(f"create or replace table raw.{name} as from delivered")
