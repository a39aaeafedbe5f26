"""The copyright notices and licences of the code by others that a release holds."""

import re
from collections.abc import Iterator
from pathlib import Path

from contents import Contents, Crate, PackagingError
from fetch import fetch

NOTICE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
INTRODUCTION = """\
The program splitbft holds the code by others that is named below. Each text follows the names of
all that it belongs to. Where a part offers a choice of licences, all are shown.
The notices of Rust's standard library are in RUST-LIBRARY-NOTICES.html.
"""


def rust_library() -> Path:
    """The notices that come with the pinned compiler."""
    return fetch("rust") / "share/doc/rust/COPYRIGHT-library.html"


def standard_texts(crate: Crate) -> list[Path]:
    """For a crate that names its licence, but was published without the text."""
    names = sorted(set(re.findall(r"[\w.-]+", crate.licence)) - {"AND", "OR", "WITH"})
    files = [rust_library().parent / f"licenses/{name}.txt" for name in names]
    if not all(file.exists() for file in files):
        raise PackagingError(f"{crate.name} has no licence file, nor Rust one for {crate.licence}.")
    return files


def parts(contents: Contents) -> Iterator[tuple[str, list[Path]]]:
    """Each part's title and files."""
    for crate in sorted(crate for crate in contents.every_crate() if crate.checksum):
        title = f"{crate.name} {crate.version} ({crate.licence})"
        # At any depth, since a crate may bundle a C library with a licence of its own.
        named = (path for path in crate.folder.rglob("*") if NOTICE.match(path.name))
        files = sorted(path for path in named if path.is_file() and path.suffix != ".rs")
        if not files and crate.authors:
            title += f", by {', '.join(crate.authors)}"
        yield title, files or standard_texts(crate)
    compiler = fetch("assemblyscript") / "node_modules/assemblyscript"
    yield "AssemblyScript's standard library", [compiler / "LICENSE", compiler / "NOTICE"]
    yield "Zig's compiler runtime, in the C modules", [fetch("zig") / "ziglang/LICENSE"]


def render(contents: Contents) -> str:
    """Each distinct text stands once."""
    titles: dict[str, set[str]] = {}
    for title, files in parts(contents):
        for file in files:
            text = file.read_text(encoding="utf-8-sig", errors="replace").strip("\n")
            titles.setdefault(text, set()).add(title)
    rule = "=" * 80
    blocks = ("\n".join([rule, *sorted(names), rule, text, ""]) for text, names in titles.items())
    return "\n".join([INTRODUCTION, *blocks])
