"""Where the server listens, and what lets a client in."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from streamfaces.errors import ArgumentError, StreamfacesError

LOOPBACK = "127.0.0.1"
SHORTEST_TOKEN, FEWEST_CHARACTERS = 20, 8
MAKING_A_TOKEN = 'python3 -c "import secrets; print(secrets.token_urlsafe())"'


@dataclass(frozen=True)
class Access:
    """With a token, the page asks for it. Without one, it has a private link that is new for each run."""

    host: str = LOOPBACK
    port: int = 0  # any free one
    token: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __post_init__(self) -> None:
        if self.token is not None and not (self.token.isascii() and self.token.isprintable() and self.token.strip()):
            raise ArgumentError(f"A token holds ASCII letters, digits and punctuation. Make one with: {MAKING_A_TOKEN}")
        if not self.is_local and not is_strong(self.token or ""):
            raise ArgumentError(
                f"Other machines can reach {self.host or 'every address'}, so it needs a token of at least "
                f"{SHORTEST_TOKEN} random characters, in STREAMFACES_TOKEN or a configuration's [server] table. "
                f"Make one with: {MAKING_A_TOKEN}"
            )

    @property
    def is_local(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family, dualstack_ipv6=self.host == "::")
        except (OSError, ValueError, TypeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise StreamfacesError(
                f"Cannot listen on {self.address(self.port)}: {cause.partition(' (while')[0]}. "
                "Choose an address of this machine, and a port that no other program uses."
            ) from None

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def origin(self, port: int) -> str:
        """Where a browser finds it. An address that stands for all of the machine's is replaced by its name."""
        address = f"{socket.gethostname()}:{port}" if self.host in ("0.0.0.0", "::", "") else self.address(port)
        return f"{'https' if self.tls else 'http'}://{address}"


def is_strong(token: str) -> bool:
    repeats_itself = token in (token + token)[1:-1]
    return len(token) >= SHORTEST_TOKEN and len(set(token)) >= FEWEST_CHARACTERS and not repeats_itself


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # without it, OpenSSL would ask at the terminal
    except OSError as error:
        cause = (
            "they are no matching PEM files without a password" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise ArgumentError(f"The certificate {certificate} and its key cannot be used: {cause}.") from None
    return context
