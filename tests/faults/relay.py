"""A TCP relay that stands for the network between two real servers."""

import asyncio
from contextlib import suppress

from threadgate_demo.servers import HOST, free_port


class Relay:
    """`cut` breaks every connection and refuses new ones; `stall` holds all bytes back."""

    def __init__(self, target_port):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._target_port = target_port
        self._listener = None
        self._writers = set()
        self._is_flowing = asyncio.Event()

    async def __aenter__(self):
        await self.mend()
        return self

    async def __aexit__(self, *_):
        self.cut()

    @property
    def is_cut(self):
        return self._listener is None

    async def mend(self):
        self._is_flowing.set()
        if self.is_cut:
            self._listener = await asyncio.start_server(self._join, HOST, self.port, backlog=1024)

    def stall(self):
        self._is_flowing.clear()

    def cut(self):
        if not self.is_cut:
            self._listener.close()
            self._listener = None
        for writer in self._writers:
            writer.transport.abort()
        self._is_flowing.set()

    async def _join(self, reader, writer):
        ends = {writer}
        self._writers |= ends
        try:
            with suppress(OSError, asyncio.CancelledError):
                far_reader, far_writer = await asyncio.open_connection(HOST, self._target_port)
                ends.add(far_writer)
                self._writers |= ends
                await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        finally:
            self._writers -= ends
            for end in ends:
                end.close()

    async def _pump(self, reader, writer):
        while chunk := await reader.read(65536):
            await self._is_flowing.wait()
            if self.is_cut or writer.is_closing():
                break
            writer.write(chunk)
        writer.close()
