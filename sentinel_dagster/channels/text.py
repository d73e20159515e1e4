"""A notification as plain text, for the tick's log, email and Apprise."""

from ..records.notification import Notification
from .wording import Outline, outline


def plain_text(notification: Notification) -> str:
    words = outline(notification)
    return f"{words.title}\n{body_text(words)}"


def body_text(words: Outline) -> str:
    """Everything but the title."""
    paragraphs = [
        "\n".join([section.heading, *(f"- {line.label}{line.rest}" for line in section.lines)])
        for section in words.sections
    ]
    ending = "\n".join(filter(None, [words.url, words.footer]))
    return "\n\n".join(filter(None, [words.lead, *paragraphs, ending]))
