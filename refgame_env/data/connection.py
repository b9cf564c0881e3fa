"""One kept-alive connection, which waits out a busy server and fails fast without a network."""

import hashlib
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader

from refgame_env.support.progress import note

_CONNECT_TIMEOUT, _READ_TIMEOUT = 3.0, 15.0
_BACKOFF = 0.5
_LONGEST_WAIT = 900
_ATTEMPTS_AT_A_BODY = 4


class DownloadError(Exception):
    """Why a file did not arrive, as a clause."""


class _Retry(Retry):
    RETRY_AFTER_STATUS_CODES = Retry.RETRY_AFTER_STATUS_CODES | {403}  # GitHub's other rate limit

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            return super().get_retry_after(response)
        except InvalidHeader:  # the usual backoff then applies
            return None

    def sleep_for_retry(self, response: BaseHTTPResponse) -> bool:
        seconds = self.get_retry_after(response) or 0
        if seconds > _LONGEST_WAIT:
            raise DownloadError(
                f"the server may be tried again in {seconds / 60:.0f} minutes at best"
            )
        if seconds >= 5:
            note(f"the server is busy: waiting {seconds:.0f} s, as it asks")
        return super().sleep_for_retry(response)


class Connection:
    def __init__(self) -> None:
        retry = _Retry(
            total=10,
            connect=1,
            read=3,
            other=1,
            status=7,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            backoff_factor=_BACKOFF,
            raise_on_status=False,
        )
        self._adapter, self._session = HTTPAdapter(max_retries=retry), requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, self._adapter)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: Any) -> None:
        self._session.close()

    def get(self, url: str, checksum: str) -> bytes:
        """A file's content. `Retry` sees only headers, so a broken body is asked for again here."""
        for _ in range(_ATTEMPTS_AT_A_BODY):
            with self._request(url) as response:
                if not response.ok:
                    raise DownloadError(f"the server answered {response.status_code}")
                try:
                    if hashlib.sha256(response.content).hexdigest() == checksum:
                        return response.content
                    problem = "it does not match its checksum"
                except requests.RequestException:
                    problem = "the connection failed part-way"
        raise DownloadError(problem)

    def _request(self, url: str) -> requests.Response:
        timeout = _CONNECT_TIMEOUT, _READ_TIMEOUT
        try:
            response = self._session.get(url, timeout=timeout, stream=True)
        except requests.exceptions.SSLError as error:
            raise DownloadError("no secure connection could be made") from error
        except requests.RequestException as error:
            raise DownloadError("the server did not answer") from error
        # There is a network, so a later failure to connect is worth waiting out.
        self._adapter.max_retries = self._adapter.max_retries.new(connect=5, other=5)
        return response
