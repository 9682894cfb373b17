"""Keeps blocks of known sizes from a generator, a coroutine, a callback and a thread. Tests know its line numbers."""
import asyncio
import os
import threading
from collections.abc import Iterator

kept: list[object] = []


def pages() -> Iterator[bytes]:
    yield bytes(1_100_000)


def größe(size: int) -> bytes:
    return bytes(size)


async def serve() -> None:
    await asyncio.sleep(0)
    kept.extend(pages())
    kept.extend(map(größe, [1_200_000]))


def work() -> None:
    kept.append(bytes(1_300_000))


asyncio.run(serve())
thread = threading.Thread(target=work)
thread.start()
thread.join()
for number in range(3):  # each is freed before the next takes its address
    exec(compile("\n" * number + f"kept.append(bytes({1_400_000 + 1000 * number}))", f"made{number}.py", "exec"))
os._exit(0)
