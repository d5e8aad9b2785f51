"""Finds the daemon and opens a socket to it, by the same rules and variables as the C library."""

import ipaddress
import os
import re
import socket
import ssl
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._errors import DeniedError, DisconnectedError, InvalidError

FilePath = str | os.PathLike[str]

_TCP = re.compile(r"(tcp|tls):(?:\[(.+)\]|(.+)):([0-9]{1,5})")
_UNIX_SEND_BUFFER = 4 << 20
_HOW_TO_START = (
    "; is arrayd running? Call arrayd.serve() in place of connect() for a private daemon, "
    "or run `python -m arrayd serve` for a shared one"
)


@dataclass(frozen=True)
class TlsFiles:
    ca: FilePath | None
    cert: FilePath | None
    key: FilePath | None

    def or_environment(self) -> "TlsFiles":
        cert, key = self.cert, self.key
        if not cert and not key:
            cert, key = os.environ.get("ARRAYD_CLIENT_CERT"), os.environ.get("ARRAYD_CLIENT_KEY")
        return TlsFiles(self.ca or os.environ.get("ARRAYD_TLS_CA"), cert, key)

    @cached_property
    def context(self) -> ssl.SSLContext:
        """Kept for the connection that cancels, by when the files may be gone."""
        return _tls_context(self)


def default_address() -> str:
    folder = os.environ.get("XDG_RUNTIME_DIR", "")
    if not folder.startswith("/"):
        folder = f"/tmp/arrayd-{os.getuid()}"
    return f"unix:{folder}/arrayd.sock"


def find_token(token: str | None, path: FilePath | None) -> str | None:
    if token is None and path is None:
        token, path = os.environ.get("ARRAYD_TOKEN"), os.environ.get("ARRAYD_TOKEN_FILE")
    if token or not path:
        return token or None
    # The path is not quoted: it may be the token itself, given in the wrong place.
    try:
        lines = Path(path).read_text("utf-8-sig", "replace").strip().splitlines()
    except OSError as error:
        raise InvalidError(f"cannot read the token file: {error.strerror}") from None
    if len(lines) != 1:
        raise InvalidError("the token file must hold one line, the token")
    return lines[0]


def open_socket(address: str, tls: TlsFiles, secret: bool, timeout: float | None) -> socket.socket:
    """With `secret`, the socket is encrypted or stays on this machine."""
    try:
        if address.startswith("unix:"):
            return _connect_unix(address, timeout)
        return _connect_tcp(address, tls, secret, timeout)
    except ssl.SSLCertVerificationError as error:
        raise DeniedError(f"{address} is not trusted: {error.verify_message}") from None
    except ssl.SSLError as error:
        raise DisconnectedError(
            f"the TLS handshake with {address} failed ({error.reason}); does the daemon use TLS?"
        ) from None
    except OSError as error:
        absent = isinstance(error, FileNotFoundError | ConnectionRefusedError)
        hint = _HOW_TO_START if absent else ""
        raise DisconnectedError(
            f"cannot connect to {address}: {error.strerror or error}{hint}"
        ) from None


def _connect_unix(address: str, timeout: float | None) -> socket.socket:
    stream = socket.socket(socket.AF_UNIX)
    try:
        stream.settimeout(timeout)
        stream.connect(address.removeprefix("unix:"))
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _UNIX_SEND_BUFFER)
        if address == default_address():
            _check_owner(stream, address)
    except BaseException:
        stream.close()
        raise
    return stream


def _check_owner(stream: socket.socket, address: str) -> None:
    """Anyone can make the default socket's folder in /tmp, and would be sent this user's data."""
    _, user, _ = struct.unpack("iII", stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user not in (0, os.getuid()):
        raise DeniedError(
            f"user {user} answers at {address}; expected this user ({os.getuid()}) or root"
        )


def _connect_tcp(address: str, tls: TlsFiles, secret: bool, timeout: float | None) -> socket.socket:
    parts = _TCP.fullmatch(address)
    if not parts or int(parts[4]) > 65535:
        raise InvalidError(
            f"{address!r} is no address; expected unix:PATH, tcp:HOST:PORT or tls:HOST:PORT"
        )
    host, port = parts[2] or parts[3], int(parts[4])
    context = tls.context if parts[1] == "tls" or tls.ca or tls.cert or tls.key else None
    peers = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if secret and not context and not all(ipaddress.ip_address(p).is_loopback for p in peers):
        raise InvalidError(
            f"the token would travel to {address} in the clear; use tls:HOST:PORT, "
            "or insist with ARRAYD_TOKEN_IN_CLEAR=1"
        )
    stream = _connect_any(peers, port, timeout)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return context.wrap_socket(stream, server_hostname=host) if context else stream


def _connect_any(peers: list[str], port: int, timeout: float | None) -> socket.socket:
    for peer in peers[:-1]:
        try:
            return socket.create_connection((peer, port), timeout)
        except OSError:
            continue
    return socket.create_connection((peers[-1], port), timeout)


def _tls_context(files: TlsFiles) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if files.key and not files.cert:
        raise InvalidError("a client key needs a client certificate")
    try:
        in_use = f"the CA file {files.ca}"
        if files.ca:
            context.load_verify_locations(files.ca)
        else:
            context.load_default_certs()
        if files.cert:
            in_use = f"the client certificate {files.cert}, or its key"
            context.load_cert_chain(files.cert, files.key or None, password="")
    except OSError as error:
        raise InvalidError(f"cannot use {in_use}: {error.strerror}") from None
    return context
