"""What looks personal, and what only resembles it."""

import pytest

from sentinel_dagster import Policy
from sentinel_dagster.records.errors import safe_cause
from sentinel_dagster.records.personal import is_personal_name, personal_kind
from sentinel_dagster.records.rounding import safe_number

PERSONAL = {
    "e-mail addresses": ["ada@example.com", "Ada <a.b+c@mail.example.co.uk>", "/?to=ada%40example.com", "é@example.de"],
    "phone numbers": [
        "+49 30 1234567",
        "+14155550101",
        "(415) 555-0101",
        "415.555.0101",
        "020 7946 0018",
        "4155550101",
        "447911123456",
        "98765 43210",
    ],
    "card numbers": [
        "4111111111111111",
        "4111 1111 1111 1111",
        "378282246310005",
        "4222222222222",
        "paid by 5500-0000-0000-0004",
    ],
    "IBANs": [
        "DE89370400440532013000",
        "GB82 WEST 1234 5698 7654 32",
        "nl91abna0417164300",
        "gb82 west 1234 5698 7654 32",
    ],
    "IP addresses": ["192.168.0.17", "10.0.0.1", "203.0.113.9:443", "2001:db8::8a2e:370:7334", "http://198.51.100.7/a"],
    "social security numbers": ["078-05-1120"],
    "secrets": [
        "sk_live_" + "a1B2" * 6,
        "ghp_" + "x7Yz" * 9,
        "9f" * 20,
        "$2b$12$R9h/cIPz0gi.URNNX3kh2O",
        "$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$aGFzaA",
        "pbkdf2_sha256$600000$salt$aGFzaA",
        "q8Zr3LmP0vXk7TnB2wYc",
        "db://app:hunter2@host",
    ],
}
ORDINARY = [
    *("DE", "shipped", "Blue Widget XL", "SKU-2024-000123", "ORD1234567890", "1000000001", "4006381333931", "N14228"),
    *("2024-01-31", "01/02/2024", "2024-01-31 10:15:00+01:00", "20240131", "2024013110", "10:15:00", "1704067200"),
    *("1.2.3.4", "10.0.19041.1", "Chrome/120.0.6099.109", "+12.3456789", "-73.985428", "1,234,567.89", "icon@2x.png"),
    *("123e4567-e89b-12d3-a456-426614174000", "PaymentAuthorizationFailed", "orders_2024_01_31_part_0001.parquet"),
    *("036000291452", "1704067200000", "202401311015", "$1,234.50"),
    *("US0378331005", "978-3-16-148410-0", "94107-1234", "react@18.2.0", "Bearer Securities", "ec2InstanceTypeM5Large"),
]


@pytest.mark.parametrize("kind", PERSONAL)
def test_personal_values_are_recognised(kind):
    assert {value: personal_kind(value) for value in PERSONAL[kind]} == dict.fromkeys(PERSONAL[kind], kind)


def test_ordinary_values_are_not():
    assert list(filter(personal_kind, ORDINARY)) == []


def test_a_name_counts_by_its_last_words():
    private = "email EMAIL_ADDRESS billingEmail phone_number first_name customer.name address_line_1 api_key ssn ip"
    private += " date_of_birth annual_salary_usd customer_id password_hash passwords emails email_to email_lower pin"
    private += " created_by_name addresses phone_numbers"
    public = "country status product_name amount order_id zip name phone_type voicemail shipping token_count has_phone"
    public += " card_type membership tip description hotel price_per_user_id created_at"
    assert [name for name in f"{private} {public}".split() if is_personal_name(name, "text")] == private.split()
    assert not is_personal_name("email", "number") and not is_personal_name("phone", "boolean")


@pytest.mark.parametrize(
    "text, kept",
    [
        ("Could not convert string 'Ada O'Neil' to INT32", "Could not convert string … to INT32"),
        ('invalid input syntax for type integer: "Ada"', "invalid input syntax for type integer: …"),
        ("""failed in column 'a' for 2 values: ["Ada", "Bob"]""", "failed in column 'a' for 2 values: …"),
        ("Type INT64 with value 71234 can't be cast", "Type INT64 with value … can't be cast"),
        ("Bad int64 value: Ada Lovelace", "Bad int64 value: …"),
        ("could not parse `Ada` as dtype `i64`", "could not parse … as dtype `i64`"),
        ("no match for ada@example.com", "no match for …"),
        ('relation "orders" does not exist', None),
        ('connection to server at "127.0.0.1", port 5432 failed', None),
    ],
)
def test_an_error_keeps_its_names_and_loses_its_cells(text, kept):
    assert safe_cause(RuntimeError(text), Policy()) == f"RuntimeError: {kept or text}"


@pytest.mark.parametrize(
    "value, options, expected",
    [
        (71_234.5, {"rows": 5}, 71_200),
        (71_234.5, {"rows": 5, "spread": 200}, 71_230),
        (4_155_550_101, {"rows": 500, "spread": 1}, 4_155_600_000),
        (-71_234.5, {"rows": 4}, -79_400),
        (71_234.5, {"rows": 500, "private": True}, 79_400),
        (0, {"rows": 1}, 0),
        (1.797e308, {"rows": 5}, 1.79e308),
    ],
)
def test_a_number_keeps_few_digits_and_of_few_rows_only_its_size(value, options, expected):
    assert safe_number(value, **options) == expected
