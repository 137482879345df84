"""What all of the proxy's outgoing HTTP has in common."""

from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL


def proxy_for(url: str) -> str | None:
    """By `HTTPS_PROXY` and `NO_PROXY`. aiohttp would look these up in a thread for each call."""
    target = URL(url)
    if target.scheme != "https" or proxy_bypass(f"{target.host}:{target.port}"):
        return None
    proxy = getproxies().get("https")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def cause_of(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "it cannot be verified")
        return f"its certificate is not trusted: {reason}; SSL_CERT_FILE names the authorities"
    return type(error).__name__
