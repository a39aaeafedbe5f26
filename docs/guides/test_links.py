"""Every relative link in the Markdown leads somewhere, and every page can be found."""

import re
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def pages() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    return [
        ROOT / name for name in subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    ]


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """Its headings as GitHub names them, which numbers those that repeat."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def links(page: Path) -> dict[str, tuple[Path, str]]:
    """Each relative link, with the file and the anchor that it names."""
    written = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return {
        link: ((page.parent / unquote(url.path or page.name)).resolve(), url.fragment)
        for link in written
        if not (url := urlsplit(link)).scheme
    }


def broken_links(page: Path) -> list[str]:
    return [
        link
        for link, (target, anchor) in links(page).items()
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


class Links(unittest.TestCase):
    def test_every_link_and_anchor_resolves(self) -> None:
        self.assertIn(ROOT / "README.md", pages())
        broken = [f"{page}: {link}" for page in pages() for link in broken_links(page)]
        self.assertEqual("\n".join(broken), "")

    def test_the_index_lists_every_page(self) -> None:
        index = ROOT / "docs/README.md"
        listed = {index, *(target for target, _ in links(index).values())}
        self.assertEqual({page for page in pages() if index.parent in page.parents} - listed, set())

    def test_a_missing_file_or_heading_is_found(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(
                "# A `put`'s path\n```sh\n# comment\n```\n"
                "[a](#a-puts-path) [b](page.md#comment) ![`c`](gone.png) [d](https://example.com/x)"
            )
            self.assertEqual(broken_links(page), ["page.md#comment", "gone.png"])
