"""uvloop, made to accept connections however busy it is.

It takes one for each turn of the loop. Under overload the rest would wait, neither served nor shed.
"""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvloop

# Seldom enough that workers still share out connections when they keep up.
_SECONDS = 0.1
_MOST_AT_ONCE = 4096


class Loop(uvloop.Loop):
    async def create_server(self, protocol_factory: Any, *args: Any, **options: Any) -> Any:
        server: Any = await super().create_server(protocol_factory, *args, **options)
        self._adopting: set[asyncio.Task[None]] = set()
        self._accept_waiting(server, protocol_factory)
        return server

    def _accept_waiting(self, server: asyncio.Server, factory: Callable[[], asyncio.Protocol]) -> None:
        if not server.is_serving():
            return
        self.call_later(_SECONDS, self._accept_waiting, server, factory)
        for listening in server.sockets:
            with suppress(OSError), socket.socket(fileno=os.dup(listening.fileno())) as listener:
                listener.setblocking(False)
                for _ in range(_MOST_AT_ONCE):
                    self._adopting.add(task := self.create_task(self._adopt(listener.accept()[0], factory)))
                    task.add_done_callback(self._adopting.discard)

    async def _adopt(self, connection: socket.socket, factory: Callable[[], asyncio.Protocol]) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self.connect_accepted_socket(factory, connection)
        except OSError:
            connection.close()
