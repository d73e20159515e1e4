"""Renders a notification as Markdown, for Dagster's UI."""

from ..records.wording import markdown_text
from .wording import Line, MessageText


def markdown(words: MessageText) -> str:
    paragraphs = [f"### {_line(Line(words.title, url=words.url))}", markdown_text(words.lead)]
    for section in words.sections:
        # An indented line is code whatever it holds, while a fence could be closed by a name.
        lines = (f"    {line.text}" if line.code else f"- {_line(line)}" for line in section.lines)
        paragraphs += [f"**{section.heading}**", "\n".join(lines)]
    return "\n\n".join([*paragraphs, markdown_text(words.footer)])


def _line(line: Line) -> str:
    label = f"[{markdown_text(line.label)}](<{line.url}>)" if line.url else markdown_text(line.label)
    return label + markdown_text(line.rest)
