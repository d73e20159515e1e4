"""Email, against a real SMTP server."""

import html
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sentinel_dagster import Email
from sentinel_dagster.channels.errors import Refused, RetryLater
from tests.channels.samples import AWKWARD, COMMAND, QUERY, anomaly, flood, notification, sliced
from tests.support.machine import free_port
from tests.support.receivers import SECRET, smtp_server

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


def email(port, **options):
    defaults = {"sender": "Sentinel <alerts@example.com>", "to": "ana@example.com", "security": "none"}
    return Email(host="127.0.0.1", port=port, **{**defaults, **options})


@pytest.fixture
def mailbox():
    with smtp_server() as mailbox:
        yield mailbox


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate that this process trusts."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


def test_an_incident_is_one_thread_and_a_repeat_is_the_same_message(mailbox):
    channel = email(mailbox.port, to=["ana@example.com", "bo@example.com"])
    for message in (notification(), notification(), notification(id="end", event="resolved", ending="recovered")):
        channel.send(message)

    opened, repeat, resolved = mailbox.received
    assert mailbox.recipients[0] == ["ana@example.com", "bo@example.com"]
    assert opened["Subject"] == "[Sentinel] HIGH: bronze/flights, 2013-02-08 (nulls)"
    assert opened["Message-ID"] == repeat["Message-ID"] == resolved["In-Reply-To"] != resolved["Message-ID"]
    assert "dep_time is 51% null" in opened.get_body("plain").get_content()
    assert 'gold/delays">gold/delays</a>' in opened.get_body("html").get_content()


@pytest.mark.parametrize("text", [AWKWARD, "=?utf-8?q?<script>=0D=0ABcc:_z@example.com?=", "<script> größe \udc80"])
def test_users_text_adds_no_header_and_no_markup(mailbox, text):
    email(mailbox.port).send(notification(asset=text, findings=[anomaly(text)]))

    (message,) = mailbox.received
    assert "<script>" in message["Subject"]
    assert (message["Bcc"], mailbox.recipients) == (None, [["ana@example.com"]])
    assert "<script>" not in message.get_body("html").get_content()


def test_both_parts_hold_the_query_and_the_command(mailbox):
    email(mailbox.port).send(sliced())
    plain, page = (mailbox.received[0].get_body(kind).get_content() for kind in ("plain", "html"))

    assert all(text in plain and html.escape(text) in page for text in (QUERY, COMMAND))


def test_a_long_message_says_what_it_left_out(mailbox):
    email(mailbox.port).send(flood("ü" * 700))

    assert "… and 450 more, not shown" in mailbox.received[0].get_body("plain").get_content()


@pytest.mark.parametrize(("reply", "error"), [("451 try later", RetryLater), ("550 no such user", Refused)])
@pytest.mark.parametrize("others", [[], ["bo@example.com"]])
def test_a_recipient_that_is_not_taken_is_named_and_the_others_still_get_it(mailbox, reply, error, others):
    mailbox.replies["ana@example.com"] = reply
    with pytest.raises(error, match=f"did not take ana@example.com: {reply}"):
        email(mailbox.port, to=["ana@example.com", *others]).send(notification())

    assert mailbox.recipients == ([others] if others else [])


def test_a_server_that_is_down_is_retried():
    with pytest.raises(RetryLater, match="could not reach"):
        email(free_port()).send(notification())


def test_it_logs_in_over_starttls_and_a_wrong_password_is_a_refusal(tls, monkeypatch):
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == SECRET.encode(), handled=False)

    with smtp_server(tls_context=tls, require_starttls=True, auth_required=True, authenticator=check) as mailbox:
        channel = email(mailbox.port, security=None, username="ana", password=dg.EnvVar("SMTP_PASSWORD"))
        monkeypatch.setenv("SMTP_PASSWORD", SECRET)
        channel.send(notification())
        monkeypatch.setenv("SMTP_PASSWORD", "wrong")
        with pytest.raises(Refused, match="answered 535"):
            channel.send(notification())

    assert len(mailbox.received) == 1


def test_tls_from_the_start_checks_the_certificate(tls, monkeypatch):
    with smtp_server(ssl_context=tls) as mailbox:
        email(mailbox.port, security="tls").send(notification())
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(Refused, match="certificate verify failed"):
            email(mailbox.port, security="tls").send(notification())

    assert len(mailbox.received) == 1


def test_it_never_falls_back_to_no_encryption(mailbox):
    with pytest.raises(Refused, match="STARTTLS"):
        email(mailbox.port, security=None).send(notification())

    assert mailbox.received == []
