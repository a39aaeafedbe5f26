#!/usr/bin/env python3
"""Pack a built `splitbft` into a release archive and a Debian package, with a bill of materials."""

import argparse
import gzip
import hashlib
import os
import platform
import shutil
import sys
import tarfile
import tempfile
from datetime import datetime, timezone
from email.utils import format_datetime
from pathlib import Path

import bill
import contents
import notices
from contents import ROOT, PackagingError, output_of
from fetch import FetchError

TOOLS = ("dpkg-deb", "dpkg-gencontrol", "dpkg-shlibdeps", "readelf", "strip")
PROGRAM = "bin/splitbft"
DOCUMENTS = "share/doc/splitbft"
MANUAL = "share/man/man1"
COMPLETIONS = {
    "bash": "share/bash-completion/completions/splitbft",
    "zsh": "share/zsh/site-functions/_splitbft",
    "fish": "share/fish/vendor_completions.d/splitbft.fish",
}


def write(path: Path, text: str) -> None:
    """Also make its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def files_in(folder: Path) -> list[Path]:
    """In an order that the file system does not decide."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


def release_time() -> int:
    """Every date in a release, so that packing again gives the same bytes."""
    text = os.environ.get("SOURCE_DATE_EPOCH")
    if not text and not (ROOT / ".git").exists():
        raise PackagingError("no commit gives the release its date. Set SOURCE_DATE_EPOCH.")
    text = (text or output_of("git", "log", "-1", "--no-show-signature", "--format=%ct")).strip()
    if not (text.isdecimal() and int(text) < 2**32):
        raise PackagingError(f"SOURCE_DATE_EPOCH is {text!r}. Give the seconds since 1970.")
    return int(text)


def stage(binary: Path, prefix: Path, time: int) -> str:
    """Lay out what belongs under /usr or /usr/local. Returns the version."""
    inside = contents.read(binary)
    version, program = inside.package().version, prefix / PROGRAM
    if output_of(binary, "--version").split()[-1] != version:
        raise PackagingError(f"{binary} is not this checkout's {version}. Run `make build`.")
    program.parent.mkdir(parents=True)
    output_of("strip", "--remove-section=.comment", "-o", program, binary)
    program.chmod(0o755)
    output_of(program, "manual", prefix / MANUAL)
    for shell, path in COMPLETIONS.items():
        write(prefix / path, output_of(program, "completions", shell))
    documents = prefix / DOCUMENTS
    write(documents / "splitbft.cdx.json", bill.render(inside, program.read_bytes(), time))
    write(documents / "THIRD-PARTY-NOTICES", notices.render(inside))
    shutil.copyfile(notices.rust_library(), documents / "RUST-LIBRARY-NOTICES.html")
    shutil.copyfile(ROOT / "LICENSE", documents / "LICENSE")
    return version


def pack_archive(prefix: Path, out: Path, name: str, time: int) -> None:
    """It lists no folders, so unpacking it into ~/.local leaves the modes of those there alone."""

    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "root", "root", time
        return entry

    with (
        gzip.GzipFile(out / f"{name}.tar.gz", "wb", mtime=time) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for path in files_in(prefix):
            archive.add(path, f"{name}/{path.relative_to(prefix)}", filter=anonymous)


def pack_debian(prefix: Path, out: Path, version: str, time: int) -> None:
    """Move a few files to where Debian's policy wants them, and let dpkg's tools do the rest."""
    work = prefix.parent
    debian, root = work / "debian", work / "debian/tmp"
    usr, documents = root / "usr", root / "usr" / DOCUMENTS
    shutil.copytree(prefix, usr)
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    (documents / "LICENSE").unlink()
    shutil.copyfile(ROOT / "packaging/debian/copyright", documents / "copyright")

    control = (ROOT / "packaging/debian/control").read_text()
    maintainer = control.split("Maintainer: ")[1].splitlines()[0]
    date = format_datetime(datetime.fromtimestamp(time, timezone.utc))
    changelog = (
        f"splitbft ({version}) unstable; urgency=medium\n\n"
        f"  * Version {version}.\n\n -- {maintainer}  {date}\n"
    )
    write(debian / "control", control)
    write(debian / "changelog", changelog)
    write(documents / "changelog", changelog)
    texts = [documents / "changelog", documents / "THIRD-PARTY-NOTICES", *files_in(usr / MANUAL)]
    output_of("gzip", "--best", "--no-name", *texts)

    names = [path.relative_to(root) for path in files_in(root)]
    write(root / "DEBIAN/md5sums", output_of("md5sum", *names, folder=root))
    output_of("dpkg-shlibdeps", usr / PROGRAM, folder=work)
    output_of("dpkg-gencontrol", folder=work)
    # dpkg-deb only lowers dates to the release's, which would leave earlier ones to vary.
    for path in [root, *root.rglob("*")]:
        os.utime(path, (time, time))
    output_of("dpkg-deb", "--root-owner-group", "-Zxz", "--build", root, out)


def release(binary: Path, out: Path) -> list[Path]:
    """Nothing reaches `out` unless all was made."""
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        raise PackagingError(f"cannot find {', '.join(missing)}. Install Debian's dpkg-dev.")
    if not binary.is_file():
        raise PackagingError(f"there is no file {binary}. Run `make build`.")
    time = release_time()
    os.environ["SOURCE_DATE_EPOCH"] = str(time)
    os.umask(0o022)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        prefix, made = Path(scratch, "prefix"), Path(scratch, "made")
        made.mkdir()
        version = stage(binary, prefix, time)
        name = f"splitbft-{version}-linux-{platform.machine()}"
        pack_archive(prefix, made, name, time)
        pack_debian(prefix, made, version, time)
        shutil.copyfile(prefix / DOCUMENTS / "splitbft.cdx.json", made / f"{name}.cdx.json")
        sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files_in(made)}
        write(made / "SHA256SUMS", "".join(f"{digest}  {file}\n" for file, digest in sums.items()))
        return [shutil.copyfile(path, out / path.name) for path in files_in(made)]


def main() -> None:
    """Print the name of each file made."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splitbft", type=Path, required=True, help="where cargo left the binary")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the release")
    options = parser.parse_args()
    try:
        print(*release(options.splitbft.absolute(), options.out), sep="\n")
    except (PackagingError, FetchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
