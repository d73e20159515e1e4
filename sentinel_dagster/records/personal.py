"""Recognises personal data and secrets, by a column's name or by a value's form."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from ipaddress import IPv6Address
from itertools import pairwise

MASK = "…"
"""What stands in a sentence where a value was removed."""

_PERSON = (
    "customer|cust|user|client|employee|emp|patient|member|person|contact|student|passenger|buyer|guest|subscriber|"
    "recipient|applicant|candidate|driver|holder|cardholder|visitor"
)
_TEXT_NAMES = (
    "e?_?mail|password|passwd|pwd|passphrase|secret|token|jwt|cookie|credentials?|"
    "(api|access|secret|private|auth|encryption)_?key|address|addr|street|street_name|address_line|"
    "(first|last|full|given|family|middle|maiden|sur|fore|nick|legal|billing|shipping)_?name|[fl]name|"
    f"({_PERSON})_?name|[a-z]+ed_by_name|diagnosis|religion|ethnicity|licen[cs]e_plate"
)
_ANY_NAMES = (
    "(tele|cell|mobile)?_?phone|tel|fax|msisdn|mobile_(number|no)|imei|ssn|social_security|national_(id|insurance)|"
    "tax_id|passport|drivers?_licen[cs]e|iban|(credit|debit)_?card|(card|cc|account|acct|routing)_?(number|num|no)|"
    "bank_account|cvv|cvc|pin|ip|ipv[46]|dob|date_of_birth|birth_?(date|day)|salary|salaries|wages?|"
    f"({_PERSON})_?(id|uuid|number|no)"
)
_ENDING = r"(_?(number|num|no|nr|address|addr|hash|hashed|raw|value|amount|usd|eur|gbp|\d+))*"
_TEXT_NAME = re.compile(rf"(^|_)({_TEXT_NAMES}|{_ANY_NAMES}){_ENDING}(e?s)?$|(?<!voic)email|passw(or)?d")
_ANY_NAME = re.compile(rf"(^|_)({_ANY_NAMES}){_ENDING}$")
_FLAG_OR_COUNT = re.compile(r"^(is|has|n|num|count|total|sum|avg|mean|median)_|_(per|with)_|(?<!ed)_by_")
_ROLE = re.compile(rf"(^|_)({_PERSON}|owner|author|manager|assignee|agent|rep|sender|[a-z]+ed_by)s?(_?names?)?$")
_NO_PERSON = re.compile(
    r"(?i)\b(new|san|los|las|united|north|south|city|republic|islands?|inc|ltd|llc|gmbh|corp|team|pro|plan|blue|red)\b"
)
"""Words that show a place, a company or a product, whose names have the shape of a person's."""


@lru_cache(maxsize=4096)
def is_personal_name(name: str, type: str) -> bool:
    """Says whether a column's name stands for personal data. `phone` does, and `phone_type` doesn't."""
    words = words_of(name)
    if type == "boolean" or _FLAG_OR_COUNT.search(words):
        return False
    return bool((_TEXT_NAME if type in ("text", "struct", "list") else _ANY_NAME).search(words))


@lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """Spells a name in small letters with underscores: "Customer.homePhone" becomes "customer_home_phone"."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def is_card_number(text: str) -> bool:
    """Says whether digits have the length, the issuer's prefix and the Luhn checksum of a payment card."""
    digits = re.sub("[ -]", "", text)
    if not re.fullmatch(r"(2[2-7]|[3-6]\d)\d{14}|3[47]\d{13}|3[068]\d{12}|[46]\d{18}|4\d{12}", digits) or _is_barcode(
        digits
    ):
        return False
    return sum(sum(divmod(int(digit) * (1 + n % 2), 10)) for n, digit in enumerate(reversed(digits))) % 10 == 0


def is_phone_number(digits: str) -> bool:
    """Says whether bare digits could be a telephone number, and are neither a time nor a round amount."""
    return bool(re.fullmatch(r"(?!1\d{9}$|(19|20)\d\d[01]\d[0-3])\d{10,11}(?<!000)", digits))


def _is_written_phone_number(text: str) -> bool:
    """Text may also have spaces, and a country's code without its plus."""
    digits = text.replace(" ", "")
    return is_phone_number(digits) or (len(digits) > 11 and digits >= "21" and not _is_barcode(digits))


def _is_barcode(digits: str) -> bool:
    return len(digits) in (12, 13) and (sum(map(int, digits)) + 2 * sum(map(int, digits[-2::-2]))) % 10 == 0


def _is_iban(text: str) -> bool:
    plain = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in plain[4:] + plain[:4])) % 97 == 1


def _is_ipv4(text: str) -> bool:
    """Versions such as 1.2.3.4 and 120.0.0.0 have the same form, and loopback is nobody's address."""
    parts = list(map(int, text.split(".")))
    return 10 <= max(parts) <= 255 and parts[0] not in (0, 127) and parts[-1] > 0 and (parts[0] > 9 or min(parts) > 9)


def _is_ipv6(text: str) -> bool:
    try:
        return int(IPv6Address(text)) >= 1 << 112
    except ValueError:
        return False


def _is_random(text: str) -> bool:
    """Says whether capitals, small letters and digits alternate more often than they do in any name."""
    kinds = [(character.isupper(), character.isdigit()) for character in text if character.isalnum()]
    changes = sum(before != after for before, after in pairwise(kinds))
    has_words = sum(map(str.islower, text)) > 2 / 3 * len(text)
    return changes >= (0.4 if len(set(kinds)) == 3 and not has_words else 0.55) * len(kinds)


def _always(_: str) -> bool:
    return True


_FORMS: tuple[tuple[str, str, Callable[[str], bool]], ...] = (
    ("e-mail addresses", r"(?<![\w.+%'-])[\w.+%'-]+(@|%40)(?!\dx\.)[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}", _always),
    ("IBANs", r"(?i:\b[A-Z]{2}\d\d([A-Z0-9]{11,30})\b)|\b[A-Z]{2}\d\d( [A-Z0-9]{4}){2,7}( [A-Z0-9]{1,3})?\b", _is_iban),
    ("IBANs", r"^[a-z]{2}\d\d( [a-z0-9]{1,4}){3,8}$", _is_iban),
    ("card numbers", r"(?<![\d.])\d{13,19}(?!\d)|\b\d{4}[ -]\d{6}[ -]\d{4,5}\b", is_card_number),
    ("card numbers", r"(?<![\w-])[2-6]\d{3}([ -]\d{4}){3}(?![\w-])", _always),
    ("social security numbers", r"(?<![\w-])\d{3}-\d\d-\d{4}(?![\w-])", _always),
    ("IP addresses", r"(?<![\w.])(?<!\w/)\d{1,3}(\.\d{1,3}){3}(?!\w|\.\d)", _is_ipv4),
    ("IP addresses", r"(?i:(?<![\w:])[0-9a-f]{1,4}(:[0-9a-f]{0,4}){2,7}(?![\w:]))", _is_ipv6),
    ("phone numbers", r"(?<![\w+])\+(?!\d+\.\d+\b(?!\.))[1-9]([ ()./-]{0,2}\d){7,14}(?!\d)", _always),
    ("phone numbers", r"(?<![\w.-])(1[ .-])?(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\w-])", _always),
    ("phone numbers", r"(?<![\w.:/-])(\(?0\d{1,4}\)?[ /-]\d{3,4}[ -]?\d{3,4}|0\d([ .]\d\d){4})(?![\w-])", _always),
    ("phone numbers", r"^(\d ?){10,13}$", _is_written_phone_number),
    (
        "secrets",
        r"\b([spr]k[_-](live|test|proj|ant)[_-]|eyJ|AIza|Bearer (?=\S*\d))[\w.=-]{10,}|\b(AKIA|ASIA)\w{16}",
        _always,
    ),
    ("secrets", r"\b(sk|tok|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|whsec)[_-](?=[\w-]*\d)[\w-]{16,}", _always),
    ("secrets", r"(?<=://)[^\s/:@]+:[^\s/@]+(?=@)|(?i:(password|secret|token|api_?key)=)[^\s&;]{6,}", _always),
    ("secrets", r"-----BEGIN [A-Z ]*PRIVATE.*|(?i:(?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{32,}(?![0-9a-z]))", _always),
    ("secrets", r"(\$(2[abxy]?|[156y]|apr1)|\b(argon2|[bs]crypt|pbkdf2)[\w:-]*)\$\S{16,}|\{S?SHA\d*\}\S+", _always),
    ("secrets", r"[A-Za-z0-9]{20,}", _is_random),
    ("secrets", r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/-]{22,}={0,2}$", _is_random),
)
"""What a value may hold, with its pattern and a further test of what the pattern matched."""
_MAY_MATCH = re.compile(r"[@=$}]|%40|::|\d(\D{0,2}\d){6}|\d\.\d+\.\d|[\w+/-]{16}|PRIVATE|Bearer |eyJ|:\w+:\w+:")
"""A quick test that most ordinary text fails, and that all of the forms pass."""


def _matches(text: str) -> Iterator[tuple[str, str]]:
    if _MAY_MATCH.search(text):
        for kind, pattern, confirms in _FORMS:
            yield from ((kind, match[0]) for match in re.finditer(pattern, text) if confirms(match[0]))


@lru_cache(maxsize=4096)
def personal_kind(text: str) -> str | None:
    """Names the personal data that a text holds, such as "e-mail addresses", or gives None."""
    return next((kind for kind, _ in _matches(text.strip())), None)


def kind_of_column(name: str, values: Collection[str]) -> str | None:
    """Names the personal data that shows only in a column's name and its different values together, or gives None."""
    if any(re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", value) for value in values):
        return "tokens or ids"
    # A column of versions has a part above 255, or else mostly small parts or a last part of 0.
    dotted = [list(map(int, each.split("."))) for each in values if re.fullmatch(r"\d+(\.\d+){3}", each)]
    if dotted and max(map(max, dotted)) < 256 and 2 * sum(max(n) > 31 and n[-1] > 0 for n in dotted) >= len(dotted):
        return "IP addresses"
    # A plain `name` may be that of anything, so nearly all of its values must look like a person's.
    words = words_of(name.rpartition(".")[2])
    fewest = 0.75 * len(values) if words in ("name", "names", "display_name") else 1 if _ROLE.search(words) else 0
    return "people's names" if fewest and sum(map(_is_full_name, values)) >= fewest else None


def _is_full_name(text: str) -> bool:
    is_words = re.fullmatch(r"([^\W\d_]|['\u2019.-])+(,? ([^\W\d_]|['\u2019.-])+){1,3}", text)
    return bool(is_words and text[0].isupper() and not text.split()[-1].islower() and not _NO_PERSON.search(text))


def may_identify(value: str | int) -> bool:
    """Says whether one value could point to a person: text that looks personal, or a long number that is no year."""
    return bool(personal_kind(value)) if isinstance(value, str) else abs(value) > 999 and not 1900 <= value <= 2100


def without_personal(text: str) -> str:
    """Masks whatever looks personal or secret in a sentence."""
    for found in sorted({found for _, found in _matches(text)}, key=len, reverse=True):
        text = text.replace(found, MASK)
    return text
