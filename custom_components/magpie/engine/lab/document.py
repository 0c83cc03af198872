"""A report as plain text in sections, and how it is written as Markdown or as a web page."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from ..model.text import markdown_line

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
  :root { color-scheme: light dark; }
  body { max-width: 1080px; margin: auto; padding: 8px 16px; font: 15px/1.5 system-ui, sans-serif; }
  h1, p, li { overflow-wrap: anywhere; white-space: pre-line; }
  h2 { margin: 28px 0 8px; font-size: 17px; }
  div { overflow-x: auto; }
  table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { padding: 6px 8px; border-bottom: 1px solid #8884; text-align: left; }
  th, small { font-size: 13px; font-weight: 400; opacity: 0.75; }
</style>"""


@dataclass(frozen=True, slots=True)
class Section:
    """Whichever parts it has are shown in this order. `note` is in Magpie's own words."""

    title: str
    text: str = ""
    items: Sequence[str] = ()
    head: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    note: str = ""


@dataclass(frozen=True, slots=True)
class Document:
    """Nothing in it is markup, so every word from a user or a model stays text."""

    title: str
    about: str
    warning: str
    sections: Sequence[Section]

    def markdown(self) -> str:
        """Write it as Markdown."""
        parts = [f"# {markdown_line(self.title)}", markdown_line(self.about)]
        parts.append(self.warning and f"**{self.warning}**")
        for section in self.sections:
            parts += f"## {section.title}", markdown_line(section.text)
            parts.append("\n".join(f"- {markdown_line(item)}" for item in section.items))
            parts += "\n".join(_markdown_table(section)), section.note
        return "\n\n".join(filter(None, parts)) + "\n"

    def html(self) -> str:
        """Write it as one page with no script, which fetches nothing."""
        parts = [_HEAD, _tags("title", [self.title]), _tags("h1", [self.title])]
        parts.append(_tags("p", [self.about]))
        parts.append(self.warning and f"<p>{_tags('b', [self.warning])}</p>")
        for section in self.sections:
            parts += _tags("h2", [section.title]), section.text and _tags("p", [section.text])
            if section.items:
                parts.append(f"<ul>{_tags('li', section.items)}</ul>")
            if section.rows:
                parts.append(f"<div><table><tr>{_tags('th', section.head)}</tr>")
                parts += (f"<tr>{_tags('td', row)}</tr>" for row in section.rows)
                parts.append("</table></div>")
            parts.append(section.note and f"<p>{_tags('small', [section.note])}</p>")
        return "\n".join(filter(None, parts)) + "\n</html>\n"


def _markdown_table(section: Section) -> Iterator[str]:
    if section.rows:
        yield f"| {' | '.join(section.head)} |"
        yield "|---" * len(section.head) + "|"
        yield from (f"| {' | '.join(map(markdown_line, row))} |" for row in section.rows)


def _tags(name: str, texts: Iterable[str]) -> str:
    return "".join(f"<{name}>{escape(text)}</{name}>" for text in texts)
