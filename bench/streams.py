"""Both ends of many streams. Run as a program, it is the replica: streams.py PORT TOKENS SECONDS_PER_TOKEN."""

import asyncio
import contextlib
import json
import re
import sys
import time

import uvloop
from servers import CHAT, FIXED_REPLIES, MODEL

END = b"data: [DONE]\n\n"
CHUNK = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
EVENT = b"data: %s\n\n" % json.dumps({**CHUNK, "choices": [{"index": 0, "delta": {"content": " word"}}]}).encode()


def request_bytes(body: bytes) -> bytes:
    head = (
        f"POST {CHAT} HTTP/1.1\r\nhost: bench\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


async def serve(port: int, tokens: int, seconds_per_token: float) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: *(\d+)", head, re.I)
        body = await reader.readexactly(int(length[1]) if length else 0)
        while b"chunked" in head and (size := int(await reader.readline(), 16) + 2):
            body += (await reader.readexactly(size))[:-2]
            if size == 2:
                break
        path = head.split()[1].decode()
        if path != CHAT or not re.search(rb'"stream": ?true', body):
            reply = json.dumps(FIXED_REPLIES.get(path, {})).encode()
            status = 200 if path in FIXED_REPLIES else 404
            fields = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {len(reply)}\r\n\r\n"
            writer.write(fields.encode() + reply)
            return
        start = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        for token in range(tokens):
            writer.write(b"%s%x\r\n%s\r\n" % (b"" if token else start, len(EVENT), EVENT))
            await asyncio.sleep(seconds_per_token)
        writer.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(END), END))

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, RuntimeError), contextlib.closing(writer):
            while True:
                await answer(reader, writer)

    await (await asyncio.start_server(connected, "127.0.0.1", port, backlog=4096)).serve_forever()


async def time_first_events(
    port: int, requests: list[bytes], clients: int, stream_seconds: float, turns: int
) -> list[float]:
    """Each client keeps one stream open. Its first is a warm-up, and is not timed."""
    waiting = iter(requests)
    times: list[float] = []

    async def client(number: int) -> None:
        await asyncio.sleep(stream_seconds * number / clients)
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            for turn in range(1 + turns):
                start = time.perf_counter()
                writer.write(next(waiting))
                await reader.readuntil(b"data: ")
                if turn > 0:
                    times.append(time.perf_counter() - start)
                await reader.readuntil(END)
                await reader.readuntil(b"0\r\n\r\n")

    await asyncio.wait_for(asyncio.gather(*map(client, range(clients))), 60 + 3 * stream_seconds * turns)
    return times


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
