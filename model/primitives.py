"""Ed25519, X25519 and HPKE, from the `cryptography` package."""

import hashlib
import hmac

from cryptography import exceptions  # type: ignore[import-not-found, unused-ignore]
from cryptography.hazmat.primitives import hpke  # type: ignore[import-not-found, unused-ignore]
from cryptography.hazmat.primitives.asymmetric import (  # type: ignore[import-not-found, unused-ignore]
    ed25519,
    x25519,
)


def sha256(*parts: bytes) -> bytes:
    """The digest of the parts, joined."""
    return hashlib.sha256(b"".join(parts)).digest()


class SigningKey:
    """A key that follows from its name."""

    def __init__(self, name: str) -> None:
        self._key = ed25519.Ed25519PrivateKey.from_private_bytes(sha256(name.encode()))
        self.public = bytes(self._key.public_key().public_bytes_raw())

    def sign(self, message: bytes) -> bytes:
        """The 64-byte signature."""
        return bytes(self._key.sign(message))


def verifies(public: bytes, message: bytes, signature: bytes) -> bool:
    """Whether that key signed the message."""
    try:
        ed25519.Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except exceptions.InvalidSignature:
        return False
    return True


def exchange_public(private: bytes) -> bytes:
    """The public half of an X25519 key."""
    key = x25519.X25519PrivateKey.from_private_bytes(private)
    return bytes(key.public_key().public_bytes_raw())


def commitment(secret: bytes) -> bytes:
    """What a roster says of the cluster secret."""
    return exchange_public(hmac.digest(secret, b"splitbft cluster key", "sha256"))


def wrap(secret: bytes, exchange_key: bytes, roster_hash: bytes) -> bytes:
    """The secret, for one Execution under one roster."""
    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
    recipient = x25519.X25519PublicKey.from_public_bytes(exchange_key)
    return bytes(suite.encrypt(secret, recipient, info=b"splitbft wrap" + roster_hash))
