"""Sends email through the user's own SMTP server."""

from collections.abc import Iterable
from hashlib import sha256
from html import escape
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ..records.alerts.notification import Notification
from ..records.wording import cause, listed
from .channel import ChannelOptions
from .errors import DeliveryError, Refused, RetryLater
from .secrets import Setting, Settings, redact, reveal, variable_of
from .wording import Line, MessageText, body_text, message_text, one_line

if TYPE_CHECKING:
    from email.message import EmailMessage

_LINES = 50
"""The most lines of each list. An email has more room than a chat."""
_TLS_PORT = 465


class Email(ChannelOptions):
    """Sends text and HTML, with one thread for each incident."""

    DIGESTS: ClassVar[bool] = True

    host: Setting
    port: Annotated[int, Field(gt=0, lt=65536)] = 587
    security: Literal["starttls", "tls", "none"] | None = None
    """By default "tls" on port 465, and "starttls" on any other."""
    username: Setting | None = Field(default=None, repr=False)
    password: Setting | None = Field(default=None, repr=False)
    sender: Setting
    to: Settings

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if not self.to:
            raise ValueError("to needs at least one address")
        for address in (self.sender, *self.to):
            if not variable_of(address) and ("@" not in address or not address.isprintable()):
                raise ValueError(f"{address!r} is not an email address")
        return self

    def send(self, notification: Notification) -> None:
        import smtplib
        import ssl

        host = reveal(self.host)
        try:
            refused = self._submit(host, self._message(notification))
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except smtplib.SMTPResponseException as error:
            raise self._failure(f"{host} answered", error.smtp_code, error.smtp_error) from None
        except (smtplib.SMTPNotSupportedError, ssl.SSLCertVerificationError, ValueError) as error:
            raise Refused(f"could not send through {host}. {cause(error)}") from None
        except OSError as error:
            raise RetryLater(f"could not reach {host}:{self.port}. {cause(error)}") from None
        if refused:
            code, reply = min(refused.values())
            raise self._failure(f"{host} did not take {listed(refused)}:", code, reply)

    def _submit(self, host: str, message: "EmailMessage") -> dict[str, tuple[int, bytes]]:
        """Hands a message to the server, and gives the recipients that it refused."""
        import smtplib
        import ssl

        security = self.security or ("tls" if self.port == _TLS_PORT else "starttls")
        # smtplib's own default verifies no certificate.
        trust = None if security == "none" else ssl.create_default_context()
        with (
            smtplib.SMTP_SSL(host, self.port, timeout=self.timeout, context=trust)
            if security == "tls"
            else smtplib.SMTP(host, self.port, timeout=self.timeout)
        ) as server:
            if security == "starttls":
                server.starttls(context=trust)
            if self.username is not None:
                server.login(reveal(self.username), reveal(self.password))
            return server.send_message(message)

    def _failure(self, what: str, code: int, reply: bytes | str) -> DeliveryError:
        text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        reason = f"{what} {code} {one_line(redact(text, [reveal(self.password)]), 200)}"
        return Refused(reason) if code >= 500 else RetryLater(reason)

    def _message(self, notification: Notification) -> "EmailMessage":
        from email.message import EmailMessage

        words = message_text(notification, lines=_LINES)
        message = EmailMessage()
        # Gmail keeps a thread only while its subject stays the same.
        first = notification.first_title
        subject = f"Re: [Sentinel] {first}" if first else f"[Sentinel] {words.title}"
        # "=?" would start an encoded word, which may hide a line break.
        message["Subject"] = subject.replace("=?", "= ?")
        message["From"] = reveal(self.sender)
        message["To"] = ", ".join(map(reveal, self.to))
        message["Date"] = notification.at
        message["Auto-Submitted"] = "auto-generated"
        thread = _message_id(notification.incident)
        if notification.event in ("opened", "summary"):
            message["Message-ID"] = thread
        else:
            message["Message-ID"] = _message_id(f"{notification.incident} {notification.id}")
            message["In-Reply-To"] = message["References"] = thread
        message.set_content(f"{words.title}\n{body_text(words)}", cte="quoted-printable")
        message.add_alternative(_html(words), subtype="html", cte="quoted-printable")
        return message

    def _address(self) -> Iterable[str]:
        return [self.host, *self.to]


def _message_id(name: str) -> str:
    return f"<{sha256(name.encode()).hexdigest()[:32]}@sentinel.invalid>"


def _html(words: MessageText) -> str:
    sections = [
        f'<h3 style="font-size:15px;margin:18px 0 4px">{section.heading}</h3>\n<ul style="margin:0">\n'
        + "".join(f"<li>{_html_line(line)}</li>\n" for line in section.lines)
        + "</ul>\n"
        for section in words.sections
    ]
    link = f"<p>{_html_line(Line('Open in Dagster', url=words.url))}</p>\n" if words.url else ""
    return (
        '<!doctype html>\n<html lang="en"><body style="font:14px/1.5 sans-serif;max-width:720px">\n'
        f'<h2 style="font-size:19px;margin:0 0 8px">{escape(words.title)}</h2>\n<p>{escape(words.lead)}</p>\n'
        f'{"".join(sections)}{link}<p style="color:#666;font-size:12px">{escape(words.footer)}</p>\n</body></html>'
    )


def _html_line(line: Line) -> str:
    label = f'<a href="{escape(line.url)}">{escape(line.label)}</a>' if line.url else escape(line.label)
    return f'<code style="white-space:pre-wrap">{escape(line.text)}</code>' if line.code else label + escape(line.rest)
