"""A seeded subscription business, simulated day by day. A longer simulation begins with the same rows."""

import random
from collections import defaultdict
from datetime import date, datetime, time, timedelta

import pandas as pd

FIRST_DAY = date(2026, 3, 3)
"""The day on which monitoring starts, a Tuesday."""
OPENING_DAY = FIRST_DAY - timedelta(days=100)
"""The first day of invoices and usage. The first customers signed up before it."""

PLANS = {1: ("solo", 900), 2: ("starter", 1400), 3: ("team", 2200), 4: ("business", 3500), 5: ("enterprise", 5200)}
COUNTRIES = {"US": 40, "GB": 14, "DE": 12, "FR": 8, "CA": 8, "AU": 6, "NL": 5, "BR": 4, "JP": 2, "NZ": 1}
FEATURES = {"editor": 0.8, "search": 0.5, "reports": 0.25, "api": 0.15, "export": 0.08}
"""The chance that a customer who works on a day uses each feature."""
EXTRAS = {"storage": 500, "api_calls": 1200, "support": 4900, "training": 15000}
WEEK = (1.0, 1.08, 1.05, 1.0, 0.85, 0.3, 0.24)
"""How busy each day of the week is, from Monday."""


def simulate(days: int) -> dict[str, pd.DataFrame]:
    """Gives the rows of each source table, with the day on which each `arrives`. A changed customer comes again."""
    business = Business()
    for day in pd.date_range(OPENING_DAY, FIRST_DAY + timedelta(days=days - 2)).date:
        business.live(day)
    return {table: pd.DataFrame(rows) for table, rows in business.rows.items()}


class Business:
    """The customers as they are now, and every row that the two source systems have written."""

    def __init__(self) -> None:
        self.random = random.Random(7)
        self.rows: dict[str, list[dict]] = defaultdict(list)
        self.customers: list[dict] = []
        self.habits: dict[int, float] = {}
        for plan, (name, cents) in PLANS.items():
            self._write("billing.plans", OPENING_DAY, id=plan, name=name, seat_cents=cents)
        for age in sorted((self.random.randint(1, 700) for _ in range(2600)), reverse=True):
            self._sign_up(OPENING_DAY - timedelta(days=age))

    def live(self, day: date) -> None:
        """Writes one day's sign-ups, changes, invoices, payments and usage."""
        busy = WEEK[day.weekday()] * self.random.lognormvariate(0, 0.06)
        for customer in self.customers:
            if customer["state"] == "active" and self.random.random() < 0.009 * busy:
                self._change(customer, day)
        for _ in range(round(self.random.gammavariate(9, 1.3) * busy)):
            self._sign_up(day)
        for customer in (each for each in self.customers if each["state"] == "active"):
            renews = (day - customer["created"].date()).days % 30 == 0
            if renews or self.random.random() < 0.02 * busy:
                self._invoice(customer, day, renews)
            if self.random.random() < self.habits[customer["id"]] * busy:
                self._use(customer["id"], customer["seats"], day)
        for trial in self.random.sample(range(900_000, 900_400), round(self.random.uniform(1, 7) * busy)):
            self._use(trial, 1, day)  # Billing never hears of a trial, so these are ordinary orphans.

    def _write(self, table: str, written: date, late: int = 0, **row) -> None:
        self.rows[table].append({**row, "arrives": pd.Timestamp(written + timedelta(days=1 + late))})

    def _moment(self, day: date) -> datetime:
        return datetime.combine(day, time()) + timedelta(seconds=int(self.random.triangular(0, 86_399, 50_000)))

    def _pick(self, weights: dict):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def _sign_up(self, day: date) -> None:
        number, created = 1001 + len(self.customers), self._moment(day)
        plan = self._pick({1: 25, 2: 32, 3: 26, 4: 13, 5: 4})
        customer = {
            "id": number,
            "company": f"{''.join(self.random.choices('aeioubdklmnrstv', k=6)).title()} Ltd",
            "country": self._pick(COUNTRIES) if self.random.random() > 0.015 else None,
            "plan": plan,
            "seats": 1 + int(self.random.lognormvariate(0.5 * plan - 0.5, 0.7)),
            "state": "active",
            "created": created,
            "modified": created,
        }
        self.customers.append(customer)
        self.habits[number] = self.random.betavariate(1.2, 3.5)
        self._write("billing.customers", day, **customer)

    def _change(self, customer: dict, day: date) -> None:
        change = self._pick({"seats": 6, "plan": 2, "state": 2})
        if change == "seats":
            customer["seats"] = max(1, customer["seats"] + self.random.choice((-2, -1, 1, 1, 2, 3)))
        elif change == "plan":
            customer["plan"] = self.random.choice([plan for plan in PLANS if abs(plan - customer["plan"]) == 1])
        else:
            customer["state"] = "cancelled"
        customer["modified"] = self._moment(day)
        self._write("billing.customers", day, **customer)

    def _invoice(self, customer: dict, day: date, renews: bool) -> None:
        invoice = 50_001 + len(self.rows["billing.invoices"])
        number, late = f"INV-{invoice:07}", self._pick({0: 96, 1: 3, 3: 1})
        header = {"id": invoice, "number": number, "billed_to": customer["id"], "issued": self._moment(day)}
        self._write("billing.invoices", day, late, **header)
        lines = [("seats", customer["seats"], PLANS[customer["plan"]][1])] if renews else []
        for _ in range(int(self.random.expovariate(0.6)) + (not renews)):
            item = self._pick({"storage": 10, "api_calls": 7, "support": 2, "training": 1})
            lines.append((item, self.random.randint(1, 4), EXTRAS[item]))
        discount, due = self._pick({0: 55, 10: 20, 20: 18, 30: 7}), 0
        for line_no, (item, quantity, price) in enumerate(lines, 1):
            line = {"item": item, "quantity": quantity, "cents": quantity * price, "discount": discount}
            self._write("billing.invoice_lines", day, late, document=invoice, line_no=line_no, **line)
            due += quantity * price * (100 - discount) // 100
        if self.random.random() < 0.96:
            self._pay(number, due, day + timedelta(days=late))

    def _pay(self, number: str, cents: int, day: date) -> None:
        method = self._pick({"card": 70, "debit": 12, "transfer": 18})
        if method != "card":
            day += timedelta(days=self.random.randint(2, 14))
            day += timedelta(days=7 - day.weekday() if day.weekday() > 4 else 0)  # Banks close at the weekend.
        if method == "transfer" and self.random.random() < 0.03:
            number = f"INV-{self.random.randint(1, 40_000):07}"  # The payer mistyped it.
        payment = {"reference": number, "method": method, "cents": cents, "received": self._moment(day)}
        self._write("billing.payments", day, id=700_001 + len(self.rows["billing.payments"]), **payment)

    def _use(self, tenant: int, seats: int, day: date) -> None:
        late, effort = self._pick({0: 970, 1: 22, 2: 6, 5: 2}), self.random.lognormvariate(2, 0.6) * seats**0.5
        for feature, chance in FEATURES.items():
            if self.random.random() < chance:
                actions = 1 + int(effort * self.random.expovariate(1))
                use = {"actions": actions, "minutes": round(actions * self.random.uniform(0.4, 1.8), 1)}
                self._write("app.usage", day, late, tenant=tenant, day=day, feature=feature, **use)
