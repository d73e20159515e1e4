"""Parses the name of a table, and a condition on it, as the user wrote them."""

from sqlglot import Dialect, exp, parse
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import SqlglotError

from ...records.errors import Unmeasurable
from .syntax import Sql

_FOLDING = (NormalizationStrategy.LOWERCASE, NormalizationStrategy.UPPERCASE)


def relation_of(name: str | tuple[str, ...], dialect: str) -> exp.Table:
    """Parses a table's name and quotes every part. Parts without quotes first change case as the database would."""
    parts = _parts(name, dialect)
    if not 1 <= len(parts) <= 3:
        raise Unmeasurable(f"{name!r} is no table name: give table, schema.table or database.schema.table.")
    speaker = Dialect.get_or_raise(dialect)
    for part in parts if dialect else ():  # An unknown database is left to fold names itself.
        if not part.quoted and (speaker.normalization_strategy in _FOLDING or dialect == "redshift"):
            speaker.normalize_identifier(part)
        part.set("quoted", True)
    return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))


def condition_of(where: str, dialect: str) -> Sql:
    try:
        match parse(where, dialect=dialect):
            case [exp.Condition() as condition] if not condition.find(exp.DML):
                return condition
    except SqlglotError:
        pass
    raise Unmeasurable(f"{where!r} is no SQL condition.")


def _parts(name: str | tuple[str, ...], dialect: str) -> list[exp.Identifier]:
    """Splits a name into its parts. Gives none for what is no name, such as a function call or a join."""
    try:
        if not isinstance(name, str):
            return [exp.parse_identifier(part, dialect) for part in name if part]
        table = exp.to_table(name, dialect=dialect)
    except (SqlglotError, ValueError):
        return []
    if not isinstance(table, exp.Table) or any(table.args.get(more) for more in ("alias", "joins")):
        return []
    parts = [part for part in table.parts if isinstance(part, exp.Identifier)]
    return parts if len(parts) == len(table.parts) else []
