"""The README and the pages of the manual, taken apart."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from support import ROOT


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int

    @property
    def file_name(self):
        """A block of YAML that begins with a comment such as `# wave.yaml` is that file."""
        match = re.match(r"# ([\w.-]+\.yaml)\b", self.text)
        return match and match[1]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text(encoding="utf-8"))

    def _inline(self, *kinds):
        return [part for token in self._tokens for part in token.children or () if part.type in kinds]

    def blocks(self, *languages):
        found = [
            Block(each.info, each.content, each.map[0] + 1) for each in self._tokens if each.type == "fence"
        ]
        return [block for block in found if not languages or block.language in languages]

    @property
    def links(self):
        return [part.attrs.get("href") or part.attrs["src"] for part in self._inline("link_open", "image")]

    @property
    def spans(self):
        """The code within sentences and tables."""
        return [part.content for part in self._inline("code_inline")]

    @cached_property
    def anchors(self):
        """As GitHub makes them from the headings."""
        anchors = []
        for token, inline in zip(self._tokens, self._tokens[1:], strict=False):
            if token.type == "heading_open":
                words = "".join(part.content for part in inline.children).lower()
                anchors.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
        return {f"{name}-{n}" if (n := anchors[:at].count(name)) else name for at, name in enumerate(anchors)}


PAGES = {path: Page(path) for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}
