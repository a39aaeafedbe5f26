"""What a built `splitbft` is made of: crates, wasm modules, and the compilers of both."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from fetch import PINS

ROOT = Path(__file__).resolve().parent.parent
COMPILERS = {
    "Cargo.toml": "rust",
    "compile_flags.txt": "zig",
    "asconfig.json": "assemblyscript",
}


class PackagingError(Exception):
    """A failure whose message is meant for the user."""


class Crate(NamedTuple):
    """Ours has no checksum, since it comes from no registry."""

    name: str
    version: str
    licence: str
    checksum: str | None
    folder: Path
    authors: tuple[str, ...]


# Each crate that is linked in, with those that it uses. The package itself comes first.
Graph = dict[Crate, set[Crate]]


class Module(NamedTuple):
    """An embedded module, named by its source's folder."""

    name: str
    wasm: bytes
    compiler: str
    crates: Graph


class Contents(NamedTuple):
    """The binary's own compiler and crates, and its modules."""

    compiler: str
    crates: Graph
    modules: list[Module]

    def package(self) -> Crate:
        """The crate `splitbft`."""
        return next(iter(self.crates))

    def every_crate(self) -> Graph:
        """Those of the binary and of its modules together."""
        merged: Graph = {}
        for graph in (self.crates, *(module.crates for module in self.modules)):
            for crate, used in graph.items():
                merged.setdefault(crate, set()).update(used)
        return merged


def output_of(*command: str | Path, folder: Path = ROOT) -> str:
    """Run a command that must succeed."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise PackagingError(f"`{' '.join(map(str, command))}` failed:\n{done.stderr.strip()}")
    return done.stdout


def cargo(*arguments: str) -> str:
    """Ask cargo about the checkout. Nothing is compiled."""
    return output_of(os.environ.get("CARGO", "cargo"), "--color=never", "--locked", *arguments)


def locked_crates() -> dict[tuple[str, str], Crate]:
    """By name and version."""
    # Python 3.10 has no TOML reader, and cargo always writes these lines in this order.
    entry = r'name = "(.+)"\nversion = "(.+)"\nsource = ".+"\nchecksum = "(.+)"'
    entries = re.findall(entry, (ROOT / "Cargo.lock").read_text())
    checksums = {(name, version): checksum for name, version, checksum in entries}
    crates = {}
    for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        key = (package["name"], package["version"])
        crates[key] = Crate(
            *key,
            # Older manifests write MIT/Apache-2.0.
            licence=re.sub(r" */ *", " OR ", package["license"] or ""),
            checksum=checksums[key] if package["source"] else None,
            folder=Path(package["manifest_path"]).parent,
            authors=tuple(package["authors"]),
        )
    return crates


def linked(crates: dict[tuple[str, str], Crate], *selection: str) -> Graph:
    """Leave out tests' crates, and macros and build scripts, which run only in the compiler."""
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=depth", *selection)
    graph: Graph = {}
    path: list[Crate] = []
    for depth, name, version in re.findall(r"^(\d+)(\S+) v(\S+)", tree, re.MULTILINE):
        crate = crates[name, version]
        path[int(depth) :] = [crate]
        graph.setdefault(crate, set())
        if len(path) > 1:
            graph[path[-2]].add(crate)
    return graph


def embedded(binary: Path) -> dict[str, bytes]:
    """Of the modules that any build left beside the binary, those whose very bytes it holds."""
    program, found = binary.read_bytes(), {}
    for folder in sorted(binary.parent.glob("build/splitbft-*/out")):
        for path in folder.rglob("*.wasm"):
            if (wasm := path.read_bytes()) and wasm in program:
                found[str(path.relative_to(folder).with_suffix(""))] = wasm
    count = sum(name.startswith("compartments/") for name in found)
    if count != 9:
        raise PackagingError(
            f"{binary.parent / 'build'} has {count} of the nine compartments in {binary}. "
            "Name the binary where cargo left it, as `make dist` does."
        )
    return found


def read(binary: Path) -> Contents:
    """Describe a binary that was built from this checkout."""
    crates, modules = locked_crates(), []
    for name, wasm in sorted(embedded(binary).items()):
        tool = next(tool for file, tool in COMPILERS.items() if (ROOT / name / file).exists())
        selection = (f"--manifest-path={name}/Cargo.toml", "--target=wasm32-unknown-unknown")
        graph = linked(crates, *selection) if tool == "rust" else {}
        compiler = re.sub("==|@", " ", PINS[tool].packages[0])
        modules.append(Module(name, wasm, compiler, graph))
    rustc = re.search(r"rustc version (\S+)", output_of("readelf", "-p", ".comment", binary))
    if not rustc:
        raise PackagingError(f"{binary} does not say which rustc built it. Build it unstripped.")
    contents = Contents(f"rust {rustc[1]}", linked(crates, "--package=splitbft"), modules)
    if unlicensed := [crate.name for crate in contents.every_crate() if not crate.licence]:
        raise PackagingError(f"no licence is named by {', '.join(unlicensed)}. Use other crates.")
    return contents
