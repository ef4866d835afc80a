"""The links of the README and the docs."""

import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them. It numbers a heading that comes again."""
    found, seen = set(), Counter[str]()
    for heading in re.findall(r"^#+ +(.*)$", prose(page), re.M):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def links(page: Path) -> list[tuple[str, Path, str]]:
    """The text of each relative link, its file and its anchor."""
    found = []
    for text in re.findall(r"\]\(([^)\s]*)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urlsplit(text)
        if url.scheme not in ("http", "https"):
            file = (page.parent / unquote(url.path)).resolve() if url.path else page
            found.append((text, file, unquote(url.fragment)))
    return found


def broken(page: Path) -> list[str]:
    return [
        text
        for text, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


class LinksTest(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self) -> None:
        found = [f"{page.name}: {link}" for page in [README, *DOCS] for link in broken(page)]
        self.assertEqual(found, [])

    def test_the_readme_links_to_every_page(self) -> None:
        linked = {file for _, file, _ in links(README)}
        self.assertIn(ROOT / "docs/commands.md", DOCS)
        self.assertEqual([page.name for page in DOCS if page not in linked], [])

    def test_a_missing_file_or_heading_is_found_and_code_is_passed_over(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(
                "# The host's `cost`\n## Again\n## Again\n"
                "```sh\n# comment\n[a](fenced.md)\n```\n"
                "[a](#the-hosts-cost) [`a`](page.md#again-1) [a](https://example.org) `a[0](b)`\n"
                "[a](#again-2) [a](page.md#comment) ![a](plot.svg)\n"
            )
            self.assertEqual(broken(page), ["#again-2", "page.md#comment", "plot.svg"])
