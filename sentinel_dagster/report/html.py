"""The templates, with all that they share. Every value is escaped, and the page may load nothing."""

from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..records.wording import counted, listed, percent, printable
from .chart import STEPS
from .formatting import ago, moment, tone


def save(page: str, path: Path) -> None:
    """In one step, so that a web server never serves half a page."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        path.write_text(page, encoding="utf-8", errors="replace")
        return
    draft = path.resolve().with_name(f".{uuid4().hex}.html")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(page, encoding="utf-8", errors="replace")
        draft.replace(path.resolve())
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise OSError(f"Could not write {path}: {error.strerror}.") from error


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.globals.update(STEPS=STEPS)
    environment.filters.update(
        abridged=_abridged,
        ago=ago,
        counted=counted,
        digest=lambda text: Markup(b64encode(sha256(text.encode()).digest()).decode()),
        grouped="{:,}".format,
        listed=listed,
        moment=moment,
        percent=percent,
        tone=tone,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(values)


def _abridged(name: str, most: int) -> str:
    """Names that are alike usually differ at their end, so it is the middle that goes."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2) :]}"
