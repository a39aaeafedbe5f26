"""The bill of materials, in CycloneDX."""

import hashlib
import uuid
from datetime import datetime, timezone

from contents import Contents, Crate
from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.license import LicenseExpression
from cyclonedx.output.json import JsonV1Dot6
from packageurl import PackageURL


def sha256(digest: str) -> list[HashType]:
    """A component's hashes."""
    return [HashType(alg=HashAlgorithm.SHA_256, content=digest)]


def library(crate: Crate) -> Component:
    """Ours get no package URL, which would name a stranger's crate in the registry."""
    url = PackageURL(type="cargo", name=crate.name, version=crate.version)
    return Component(
        name=crate.name,
        version=crate.version,
        bom_ref=f"{crate.name}@{crate.version}",
        licenses=[LicenseExpression(crate.licence)],
        purl=url if crate.checksum else None,
        hashes=sha256(crate.checksum) if crate.checksum else None,
    )


def built(name: str, kind: ComponentType, data: bytes, compiler: str, package: Crate) -> Component:
    """The binary, or a module."""
    return Component(
        name=name,
        type=kind,
        version=package.version,
        bom_ref=name,
        licenses=[LicenseExpression(package.licence)],
        hashes=sha256(hashlib.sha256(data).hexdigest()),
        properties=[Property(name="splitbft:compiler", value=compiler)],
    )


def render(contents: Contents, program: bytes, time: int) -> str:
    """The same program and time give the same text."""
    package, graph = contents.package(), contents.every_crate()
    root = built(package.name, ComponentType.APPLICATION, program, contents.compiler, package)
    libraries = {crate: library(crate) for crate in graph if crate != package}
    bom = Bom(
        serial_number=uuid.uuid5(uuid.NAMESPACE_OID, hashlib.sha256(program).hexdigest()),
        metadata=BomMetaData(component=root, timestamp=datetime.fromtimestamp(time, timezone.utc)),
        components=libraries.values(),
    )
    for crate, used in graph.items():
        bom.register_dependency(libraries.get(crate, root), [libraries[each] for each in used])
    for name, wasm, compiler, crates in contents.modules:
        module = built(f"{name}.wasm", ComponentType.FILE, wasm, compiler, package)
        bom.components.add(module)
        bom.register_dependency(root, [module])
        bom.register_dependency(module, [libraries[crate] for crate in crates])
    return JsonV1Dot6(bom).output_as_string(indent=2) + "\n"
