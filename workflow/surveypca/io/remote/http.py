"""HTTP GET with retries. Errors name only the host, because the URL may contain a secret."""

import logging
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from surveypca import __version__
from surveypca.errors import InputError

TIMEOUT_SECONDS = (10, 60)  # connect and read timeouts, in seconds
MAX_ATTEMPTS = 3
BACKOFF_FACTOR = 1.0  # urllib3 retries immediately, and then after twice this many seconds
MAX_RETRY_AFTER_SECONDS = 300  # the longest Retry-After that is honoured
RETRYABLE_STATUS_CODES = (202, 408, 429, 500, 502, 503, 504)
MAX_REDIRECTS = 10
# Harvard's Dataverse rejects the default user agent.
HEADERS = {"User-Agent": f"surveypca/{__version__}", "Accept-Encoding": "gzip"}

# Its retry warning contains the URL.
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


class DownloadError(InputError):
    """The file could not be retrieved. A checksum mismatch raises `InputError` instead."""


class _BoundedRetry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        seconds = super().get_retry_after(response)
        if seconds and seconds > MAX_RETRY_AFTER_SECONDS:
            raise DownloadError(f"the server is busy; try again in {seconds / 60:.0f} minutes")
        return seconds


def get_url(
    url: str, secret_headers: dict[str, str] | None = None, follow_redirects: bool = True
) -> requests.Response:
    """GET `url`. `secret_headers` are sent only to the scheme and host of `url`, even after a redirect."""
    origin = urlsplit(url)[:2]
    for _ in range(MAX_REDIRECTS):
        response = _send_request(
            url, HEADERS | secret_headers if secret_headers and urlsplit(url)[:2] == origin else HEADERS
        )
        if response.status_code in (200, 203) or (response.is_redirect and not follow_redirects):
            return response
        with response:
            if not response.is_redirect:
                raise DownloadError(
                    f"{urlsplit(url).hostname} returned HTTP {_describe_http_error(response)}"
                )
        url = urljoin(url, response.headers["Location"])
    raise DownloadError(f"{urlsplit(url).hostname} redirected too many times")


def _send_request(url: str, headers: dict[str, str]) -> requests.Response:
    retry = _BoundedRetry(
        MAX_ATTEMPTS - 1,
        status_forcelist=RETRYABLE_STATUS_CODES,
        backoff_factor=BACKOFF_FACTOR,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            return session.get(
                url, headers=headers, timeout=TIMEOUT_SECONDS, stream=True, allow_redirects=False
            )
        except requests.RequestException as error:
            raise DownloadError(
                f"no response from {urlsplit(url).hostname} ({type(error).__name__})"
            ) from None


def _describe_http_error(response: requests.Response) -> str:
    if response.status_code == 202:
        return "202 without the file: the server is still preparing it, or serves it only to browsers"
    try:
        reason = str(response.json()["message"])[:200]
    except ValueError, KeyError, TypeError, requests.RequestException:
        reason = response.reason
    return f"{response.status_code} ({reason})"
