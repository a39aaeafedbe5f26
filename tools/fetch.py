#!/usr/bin/env python3
"""Fetch pinned tools into .tools/NAME, without root. A tool that is there is left alone."""

import argparse
import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(__file__).resolve().parent.parent / ".tools"


class FetchError(Exception):
    """A failure whose message is meant for the user."""


def install_from_pypi(packages: tuple[str, ...], folder: Path) -> None:
    """Install wheels only, so that fetching compiles nothing."""
    options = ["--quiet", "--no-cache-dir", "--only-binary=:all:", "--target", str(folder)]
    command = [sys.executable, "-m", "pip", "install", *options, *packages]
    pip = subprocess.run(command, capture_output=True, text=True, check=False)
    if pip.returncode != 0:
        raise FetchError(
            f"{pip.stderr.strip()}\n"
            f"pip could not install {', '.join(packages)}. "
            f"Check that {sys.executable} has pip and can reach PyPI, then try again."
        )


def install_from_conda_forge(packages: tuple[str, ...], folder: Path) -> None:
    """Install with rattler, a conda client that is a library, so users need no conda."""
    sys.path.insert(0, str(fetch("rattler")))
    # Imported late: rattler may only just have arrived, and the usual run needs neither.
    import asyncio

    import rattler

    cache = folder / ".cache"

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=cache / "packages", show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no narrower base class.
        raise FetchError(
            f"{error}\n"
            f"Could not install {', '.join(packages)}. "
            "Check that conda-forge can be reached and that 3 GB of disk are free, then try again."
        ) from error
    shutil.rmtree(cache)


def install_from_npm(packages: tuple[str, ...], folder: Path) -> None:
    """Install with the pinned Node.js, and run none of the packages' scripts."""
    programs = fetch("node") / "bin"
    options = [
        "--loglevel=error",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--prefix",
        str(folder),
    ]
    command = [str(programs / "node"), str(programs / "npm"), "install", *options, *packages]
    npm = subprocess.run(command, capture_output=True, text=True, check=False)
    if npm.returncode != 0:
        raise FetchError(
            f"{npm.stderr.strip()}\n"
            f"npm could not install {', '.join(packages)}. "
            "Check that the npm registry can be reached, then try again."
        )


class Tool(NamedTuple):
    """Exact package versions, and where they come from."""

    install: Callable[[tuple[str, ...], Path], None]
    packages: tuple[str, ...]

    def stamp(self) -> str:
        """What a finished install records. Wheels fit one Python version, so that counts too."""
        python = [sys.implementation.cache_tag] if self.install is install_from_pypi else []
        return " ".join([*self.packages, *python])


PINS = {
    # These three compile the wasm modules, whose hashes therefore change with their versions.
    "rust": Tool(
        install_from_conda_forge, ("rust==1.96.0", "rust-std-wasm32-unknown-unknown==1.96.0")
    ),
    "zig": Tool(install_from_pypi, ("ziglang==0.15.2",)),
    "assemblyscript": Tool(install_from_npm, ("assemblyscript@0.28.20", "long@5.3.2")),
    "node": Tool(install_from_conda_forge, ("nodejs==26.10.0",)),
    "go": Tool(install_from_conda_forge, ("go-nocgo==1.26.3",)),
    "linters": Tool(install_from_pypi, ("ruff==0.17.8", "mypy==2.5.0", "clang-format==23.1.5")),
    "cargo-deny": Tool(install_from_conda_forge, ("cargo-deny==0.19.0",)),
    "cyclonedx": Tool(install_from_pypi, ("cyclonedx-python-lib[json-validation]==11.12.0",)),
    "typescript": Tool(install_from_npm, ("typescript@7.1.2", "prettier@3.10.3")),
    "openssh": Tool(install_from_conda_forge, ("openssh==10.5p1",)),
    "kubernetes-schema": Tool(install_from_pypi, ("kubernetes-validate==1.37.0",)),
    "etcd": Tool(install_from_conda_forge, ("etcd==3.4.16",)),
    "http-clients": Tool(
        install_from_pypi,
        ("etcd3gw==2.8.0", "oslotest==6.2.0", "trustme==1.2.1", "openapi-spec-validator==0.7.2"),
    ),
    # These two dependencies are pure Python, and have no wheels.
    "patroni": Tool(
        install_from_pypi,
        ("patroni[etcd3]==4.1.5", "--no-binary=ydiff,python-etcd", "psycopg2-binary==2.9.13"),
    ),
    "selenium": Tool(install_from_pypi, ("selenium==4.50.0",)),
    "postgresql": Tool(install_from_conda_forge, ("postgresql==18.6",)),
    "kubernetes": Tool(install_from_conda_forge, ("kubernetes-server==1.34.3",)),
    "cryptography": Tool(install_from_pypi, ("cryptography==50.0.2",)),
    # The last series that runs on Python 3.10.
    "matplotlib": Tool(install_from_pypi, ("matplotlib==3.10.7",)),
    "rattler": Tool(install_from_pypi, ("py-rattler==0.30.0",)),
}


def fetch(name: str) -> Path:
    """Return the tool's folder, installing it first unless these very pins are there."""
    tool = PINS[name]
    folder = TOOLS / name
    stamp = folder / ".complete"
    TOOLS.mkdir(exist_ok=True)
    # The kernel drops the lock when its holder dies, so it is never left stale.
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == tool.stamp():
            return folder
        print(f"Fetching {', '.join(tool.packages)} into {folder}", file=sys.stderr)
        # The stamp goes first and comes back last, so an interrupted run is redone whole.
        stamp.unlink(missing_ok=True)
        if folder.exists():
            shutil.rmtree(folder)
        tool.install(tool.packages, folder)
        stamp.write_text(tool.stamp())
    return folder


def main() -> None:
    """Fetch each tool that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=PINS, metavar="NAME", help=", ".join(PINS))
    names = parser.parse_args().names
    if sys.version_info < (3, 10):  # noqa: UP036 - this line is for those who have an older one.
        sys.exit("error: fetching tools needs Python 3.10 or later as python3")
    try:
        for name in names:
            fetch(name)
    except (FetchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
