#!/usr/bin/env python3
"""Build the launcher around Enarx's runtime, and put it beside `splitbft`."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

LAUNCHER = Path(__file__).resolve().parent.parent / "keeps/enarx/launcher"
PROGRAM = "splitbft-enarx"
PATCHED = "cap-primitives"


def patch(original: Path, copy: Path) -> None:
    """Name the trait that the crate means: `File` has since gained a `set_times` of its own."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(original, copy)
    for path in copy.glob("src/**/*.rs"):
        source = path.read_text()
        patched = re.sub(
            r"\bfile\.set_times\(", "fs_set_times::SetTimes::set_times(&file, ", source
        )
        if patched != source:
            path.write_text(patched)
            shutil.copystat(original / path.relative_to(copy), path)


def build(target: Path) -> None:
    """Work on a copy of the launcher, since patching a dependency changes its lock file."""
    work = target / "enarx"
    shutil.copytree(LAUNCHER, work / "launcher", dirs_exist_ok=True)
    manifest = f"--manifest-path={work / 'launcher/Cargo.toml'}"
    query = ["cargo", "metadata", "--format-version=1", "--locked", manifest]
    packages = json.loads(subprocess.check_output(query))["packages"]
    source = next(package["manifest_path"] for package in packages if package["name"] == PATCHED)
    patch(Path(source).parent, work / PATCHED)

    override = f"--config=patch.crates-io.{PATCHED}.path={json.dumps(str(work / PATCHED))}"
    command = ["cargo", "build", "--release", "--offline", manifest, f"--target-dir={work}"]
    # sallyport asks for unstable features. The copy is no code of ours, so its lints are off.
    settings = {"RUSTC_BOOTSTRAP": "sallyport", "RUSTFLAGS": "--cap-lints=allow"}
    subprocess.run([*command, override], env=os.environ | settings, check=True)

    installed = target / "release" / PROGRAM
    installed.parent.mkdir(exist_ok=True)
    installed.unlink(missing_ok=True)
    shutil.copy(work / "release" / PROGRAM, installed)


def main() -> None:
    """Build into the folder that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="cargo's target folder")
    try:
        build(parser.parse_args().target.resolve())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
