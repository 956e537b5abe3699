"""A federation's folder: the coordinator's certificate, and a key and an invitation for each site.

An invitation pins that one certificate, so no certificate authority is trusted.
"""

import json
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import listing, natural_key

FORMAT = 1
DEFAULT_ADDRESS = "127.0.0.1:9092"
_VALID_DAYS = 730
_SETTINGS, _CERTIFICATE, _KEY = "federation.json", "certificate.pem", "key.pem"


@dataclass(frozen=True)
class Invitation:
    """All that a site needs to join. Whoever holds it can join as that site."""

    site: str
    address: str
    certificate: str
    key: str = field(repr=False)

    def private_key(self) -> ec.EllipticCurvePrivateKey:
        key = pem.load_pem_private_key(self.key.encode(), None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        return key

    def trust(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.certificate)
        return context


@dataclass(frozen=True)
class Host:
    """What the coordinator keeps: its own files, and each invited site's public key."""

    address: str
    certificate: Path
    key: Path
    sites: dict[str, bytes]

    def still_invites(self, site: str) -> bool:
        """Whether the site's file is there with the same key, since it may go at any time."""
        try:
            stored = (self.certificate.parent / "sites" / f"{site}.pub").read_bytes()
        except FileNotFoundError:
            return False
        return stored.split() == self.sites[site].split()


def split_address(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([A-Za-z0-9.-]+)):([0-9]{1,5})", address)
    if not match or not 0 < int(match[3]) < 2**16:
        raise InputError(
            f"{address!r} is not an address. Give a host and a port, such as "
            "coordinator.example.org:9092."
        )
    return match[1] or match[2], int(match[3])


def invite(folder: Path, sites: Sequence[str], address: str | None = None) -> list[Path]:
    """Make a federation's folder, or add sites to one. Give the new invitations."""
    known = read_host(folder) if (folder / _SETTINGS).exists() else None
    _check_names(sites, list(known.sites) if known else [])
    if known and address not in (None, known.address):
        raise InputError(
            f"The certificate in {folder} is for {known.address}. Leave out --address, or choose "
            "a new folder for --out."
        )
    address = known.address if known else address or DEFAULT_ADDRESS
    if not known:
        _create_folder(folder, address)
    certificate, paths = (folder / _CERTIFICATE).read_text(), []
    for name in ("sites", "invitations"):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    for site in sites:
        key = ec.generate_private_key(ec.SECP384R1())
        invitation = Invitation(site, address, certificate, _private_text(key))
        paths.append(folder / "invitations" / f"{site}.invitation")
        text = json.dumps({"format": FORMAT, **asdict(invitation)}, indent=1)
        replace_whole(paths[-1], text, private=True)
        replace_whole(folder / "sites" / f"{site}.pub", _public_bytes(key.public_key()))
    return paths


def read_host(folder: Path) -> Host:
    with _reading(folder, "a federation's folder. Make one with `kinetrust federate invite`"):
        address = _read_json(folder / _SETTINGS)["address"]
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
            folder / _CERTIFICATE, folder / _KEY
        )
        keys = sorted((folder / "sites").glob("*.pub"), key=lambda path: natural_key(path.stem))
        sites = {p.stem: _public_bytes(pem.load_pem_public_key(p.read_bytes())) for p in keys}
        return Host(address, folder / _CERTIFICATE, folder / _KEY, sites)


def read_invitation(path: Path) -> Invitation:
    with _reading(path, "a whole invitation. Ask the coordinator for this site's own"):
        content = _read_json(path)
        invitation = Invitation(*(content[k] for k in ("site", "address", "certificate", "key")))
        split_address(invitation.address)
        invitation.private_key()
        invitation.trust()
        return invitation


def _check_names(sites: Sequence[str], earlier: list[str]) -> None:
    if not sites or len(sites) + len(earlier) < 2:
        raise InputError("Name the sites, two or more: kinetrust federate invite north south.")
    if odd := [repr(site) for site in sites if not re.fullmatch(r"\w[\w.-]{0,59}", site)]:
        raise InputError(
            f"{listing(odd)} cannot name a site. Use up to 60 letters, digits, dots and dashes."
        )
    folded = [site.casefold() for site in (*earlier, *sites)]
    if twice := [site for site in sites if folded.count(site.casefold()) > 1]:
        raise InputError(
            f"{twice[0]} would be invited twice. To replace a site's invitation, first delete "
            "its file in the folder `sites`."
        )


def _create_folder(folder: Path, address: str) -> None:
    host = split_address(address)[0]
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
    place: x509.GeneralName
    try:
        place = x509.IPAddress(ip_address(host))
    except ValueError:
        place = x509.DNSName(host)
    key, now = ec.generate_private_key(ec.SECP384R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Kinetrust coordinator")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=_VALID_DAYS))
        .add_extension(x509.SubjectAlternativeName([place]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA384())
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_whole(folder / _KEY, _private_text(key), private=True)
    replace_whole(folder / _CERTIFICATE, certificate.public_bytes(pem.Encoding.PEM))
    replace_whole(folder / _SETTINGS, json.dumps({"format": FORMAT, "address": address}))


def _private_text(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()


def _public_bytes(key: Any) -> bytes:
    """As Flower sends it with each request."""
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)


def _read_json(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = json.loads(file.read(2**16))
    if content["format"] > FORMAT:
        raise InputError(f"{path} was made by a newer Kinetrust. Upgrade this one.")
    return content


@contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, UnsupportedAlgorithm):
        cause = "is not" if path.exists() else "does not exist. It should be"
        raise InputError(f"{path} {cause} {expected}.") from None
