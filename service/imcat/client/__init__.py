"""A client for the HTTP API. `Client` and `AsyncClient` have the same calls."""

from imcat.client.calls import Interaction, ItemChange, ItemFields, ListOptions, Rules
from imcat.client.clients import AsyncClient, Client
from imcat.client.sending import ApiError, UnreachableError

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "Interaction",
    "ItemChange",
    "ItemFields",
    "ListOptions",
    "Rules",
    "UnreachableError",
]
