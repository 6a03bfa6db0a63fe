"""The connection pool for one API server: its TLS settings and its proxy."""

import ipaddress
import os
import ssl
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3
from urllib3.util import parse_url

from whyqueued.kube.login.kubeconfig import LoginError

_SOCKS = ("socks5", "socks5h")


class Proxy(NamedTuple):
    url: str
    source: str
    """`proxy-url`, or the name of the environment variable."""

    def __str__(self) -> str:
        """Without the password that the address may hold."""
        return f"the proxy {parse_url(self.url).netloc} from {self.source}"


class Transport(NamedTuple):
    """Compared by value, so that a new token does not cost new connections."""

    server: str
    authority: bytes = b""
    certificate_and_key: bytes = b""
    insecure: bool = False
    server_name: str = ""
    proxy: Proxy | None = None

    def pool(self, size: int) -> urllib3.PoolManager:
        options: dict[str, Any] = {"maxsize": size}
        if self.server.startswith("https:"):
            options |= {"ssl_context": self._tls(), "server_hostname": self.server_name or None}
        if self.insecure:
            options["cert_reqs"] = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if self.proxy is None:
            return urllib3.PoolManager(**options)
        proxy = parse_url(self.proxy.url)
        user, _, password = map(unquote, (proxy.auth or "").partition(":"))
        if proxy.scheme in _SOCKS:
            from urllib3.contrib.socks import SOCKSProxyManager

            # kubectl has the proxy resolve the name, which urllib3 calls socks5h.
            address = f"socks5h://{proxy.netloc}"
            return SOCKSProxyManager(address, user or None, password or None, **options)
        headers = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
        return urllib3.ProxyManager(self.proxy.url, proxy_headers=headers, **options)

    def _tls(self) -> ssl.SSLContext:
        # Not the default context, which from Python 3.13 refuses many clusters' older authorities.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = not self.insecure
        try:
            if self.authority:
                tls.load_verify_locations(cadata=self.authority.decode("ascii", "ignore"))
            elif not self.insecure:
                tls.load_default_certs()
        except (ssl.SSLError, ValueError):
            raise LoginError("its certificate authority is not a PEM certificate.") from None
        if self.certificate_and_key:
            # The ssl module reads a key only from a file. The folder is private to this user.
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "client.pem")
                file.write_bytes(self.certificate_and_key)
                try:
                    tls.load_cert_chain(file, password="")
                except ssl.SSLError:
                    raise LoginError("its client certificate and key are not a PEM pair.") from None
        return tls


def proxy_for(server: str, proxy_url: str) -> Proxy | None:
    """`proxy-url`; else the environment's, unless the server is this machine or in NO_PROXY."""
    if proxy_url:
        return _checked(proxy_url, "proxy-url")
    address = parse_url(server)
    variable = f"{address.scheme}_proxy"
    source = next((name for name in (variable.upper(), variable) if os.environ.get(name)), None)
    if source is None or _is_loopback(address.host or ""):
        return None
    from requests.utils import should_bypass_proxies

    return None if should_bypass_proxies(server, None) else _checked(os.environ[source], source)


def _checked(url: str, source: str) -> Proxy:
    url = url if "://" in url else f"http://{url}"
    try:
        address = parse_url(url)
    except ValueError:
        raise LoginError(f"{source} is not an address.") from None
    if address.scheme not in ("http", "https", *_SOCKS) or not address.host:
        raise LoginError(f"{source} must be an http://, https:// or socks5:// address.")
    return Proxy(url, source)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
