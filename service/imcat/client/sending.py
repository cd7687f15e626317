"""What a call is, when it is tried again, and how its answer is read, whether or not it is awaited."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, Self, overload

import httpx
import tenacity
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from imcat.core.errors import ImcatError
from imcat.service.schemas.answers import Problem

_PASSING = {429, 502, 503, 504}
_LONGEST_PAUSE = 5.0
_BACKOFF = tenacity.wait_random_exponential(0.1, _LONGEST_PAUSE)


class ApiError(ImcatError):
    """The service, or a proxy in front of it, refused or failed."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem, self.status = problem, problem.status

    def __str__(self) -> str:
        return f"{self.status}: {self.problem.detail}"


class UnreachableError(ImcatError):
    """No answer came. A write may or may not have been stored, and is safe to send again."""


@dataclass(frozen=True)
class Call[T: BaseModel | None]:
    method: str
    path: str
    answer: type[T]
    query: Mapping[str, Any] = field(default_factory=dict)
    """Ids go here, since a path would not keep one such as `a/../b`."""
    body: object = None

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        query = {name: value for name, value in self.query.items() if value is not None}
        if self.body is None:
            return http.build_request(self.method, self.path, params=query)
        if isinstance(self.body, bytes):
            # An import takes as long as its file is large.
            timeout = httpx.Timeout(None, connect=http.timeout.connect)
            return http.build_request(
                self.method, self.path, params=query, content=self.body, timeout=timeout
            )
        headers = {"Content-Type": "application/json"}
        return http.build_request(
            self.method, self.path, params=query, content=to_json(self.body), headers=headers
        )

    def read(self, response: httpx.Response) -> T:
        if not response.is_success:
            raise ApiError(_problem(response))
        if issubclass(self.answer, BaseModel):
            return self.answer.model_validate_json(response.content)
        return self.answer()


def _problem(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.content)
    except ValidationError:
        return Problem(title=response.reason_phrase, status=response.status_code, detail=response.text[:200])


def retry_policy(retries: int) -> dict[str, Any]:
    """For tenacity. Every route is idempotent, so a call that may have arrived is repeated too."""
    return {
        "retry": tenacity.retry_if_exception_type(httpx.TransportError)
        | tenacity.retry_if_result(lambda response: response.status_code in _PASSING),
        "stop": tenacity.stop_after_attempt(retries + 1),
        "wait": _pause,
        "retry_error_callback": _give_up,
    }


def _pause(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    asked = "" if state.outcome.failed else state.outcome.result().headers.get("Retry-After", "")
    return min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else _BACKOFF(state)


def _give_up(state: tenacity.RetryCallState) -> Any:
    assert state.outcome
    if error := state.outcome.exception():
        raise UnreachableError(f"no answer in {state.attempt_number} attempts: {error!r}") from error
    return state.outcome.result()


class Blocking(ABC):
    @abstractmethod
    def send[T: BaseModel | None](self, call: Call[T]) -> T: ...


class Awaited(ABC):
    @abstractmethod
    async def send[T: BaseModel | None](self, call: Call[T]) -> T: ...


class operation[**P, T: BaseModel | None]:
    """Makes a method that describes a call into one that sends it, typed for either kind of client."""

    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe
        self.__doc__ = describe.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Blocking | Awaited | None, owner: type) -> Any:
        if client is None:
            return self
        describe = self._describe.__get__(client)
        return wraps(describe)(lambda *args, **options: client.send(describe(*args, **options)))
