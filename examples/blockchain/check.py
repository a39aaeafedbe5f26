"""Check that opened blocks form a chain, and are those whose headers the ledger lists."""

import hashlib
import json
import struct
import sys
from pathlib import Path


def main() -> None:
    """Read one file of blocks and one of `ledger list`, with a line for each block."""
    blocks, headers = (Path(name).read_text().splitlines() for name in sys.argv[1:])
    previous = bytes(32)
    for number, (opened, listed) in enumerate(zip(blocks, headers, strict=True)):
        block, header = json.loads(opened), json.loads(listed.split(maxsplit=2)[2])["fields"]
        messages = [message.encode() for message in block["messages"]]
        hashed = struct.pack("<Q", number) + previous + bytes.fromhex(block["salt"])
        hashed += struct.pack("<I", len(messages))
        hashed += b"".join(struct.pack("<I", len(message)) + message for message in messages)
        digest = hashlib.sha256(hashed).digest()
        if header != {"number": number, "previous": previous.hex(), "hash": digest.hex()}:
            sys.exit(f"error: block {number} is not the one in the ledger")
        previous = digest
    print(f"ok: {len(blocks)} blocks match their public headers")


if __name__ == "__main__":
    main()
