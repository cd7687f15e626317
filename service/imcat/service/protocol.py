"""uvicorn's HTTP, with a limit on the URL, and with its own refusals as problem documents."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from imcat.service.problems import problem

# httptools cannot parse a longer one.
MAX_URL_BYTES = 65_535
_MALFORMED = "this is not valid HTTP; spaces and other signs in a URL must be percent-encoded"


class Protocol(HttpToolsProtocol):
    def on_url(self, url: bytes) -> None:
        if len(self.url) <= MAX_URL_BYTES:
            super().on_url(url)

    def send_400_response(self, msg: str) -> None:
        too_long = len(getattr(self, "url", b"")) > MAX_URL_BYTES
        answer = problem(400, f"URL: at most {MAX_URL_BYTES:,} bytes" if too_long else _MALFORMED)
        head = [b"HTTP/1.1 400 Bad Request", *map(b": ".join, answer.raw_headers), b"connection: close"]
        self.transport.write(b"\r\n".join([*head, b"", answer.body]))
        self.transport.close()
