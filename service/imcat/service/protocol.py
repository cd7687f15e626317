"""uvicorn's HTTP, with a limit on the URL, and with its own refusals as problem documents."""

from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from imcat.service.problems import problem

# httptools cannot parse a longer one.
MAX_URL_BYTES = 65_535


class Protocol(HttpToolsProtocol):
    def on_url(self, url: bytes) -> None:
        if len(self.url) <= MAX_URL_BYTES:
            super().on_url(url)

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > MAX_URL_BYTES:
            answer = problem(414, f"URL: at most {MAX_URL_BYTES:,} bytes")
        else:
            answer = problem(
                400, "this is not valid HTTP; spaces and other signs in a URL must be percent-encoded"
            )
        status = f"HTTP/1.1 {answer.status_code} {HTTPStatus(answer.status_code).phrase}".encode()
        lines = [status, *map(b": ".join, answer.raw_headers), b"connection: close", b"", answer.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()
