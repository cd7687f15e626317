"""The two clients, which differ only in how they wait."""

from abc import ABC, abstractmethod
from typing import Any, Self

import httpx
import tenacity
from pydantic import BaseModel

from imcat.client.calls import Calls
from imcat.client.sending import Awaited, Blocking, Call, retry_policy


class _Configured(Calls, ABC):
    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 10,
        retries: int = 2,
        **httpx_options: Any,
    ) -> None:
        """`timeout` is in seconds, for each attempt. Other options, such as `verify`, go to httpx."""
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | httpx_options.pop("headers", {})
        self._policy = retry_policy(retries)
        self._open(base_url=url, timeout=timeout, headers=headers, **httpx_options)

    @abstractmethod
    def _open(self, **options: Any) -> None: ...


class Client(_Configured, Blocking):
    """It keeps its connections open, and threads may share it."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def send[T: BaseModel | None](self, call: Call[T]) -> T:
        return call.read(tenacity.Retrying(**self._policy)(self._http.send, call.request(self._http)))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


class AsyncClient(_Configured, Awaited):
    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def send[T: BaseModel | None](self, call: Call[T]) -> T:
        return call.read(
            await tenacity.AsyncRetrying(**self._policy)(self._http.send, call.request(self._http))
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()
