"""Redis under a steady load, for the benchmarks of large heaps."""
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import Child

LOOPBACK = "127.0.0.1"
VALUE_BYTES = 150
BYTES_OF_KEY = 235  # with its entry, name, object and share of the table


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def filled_redis(size_bytes: int) -> Iterator[tuple[int, int]]:
    """Its pid and its port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, Child(
        "redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", "--dir", folder, "--enable-debug-command", "local"
    ) as server:
        server.wait_for("Ready to accept connections")
        fill = ["redis-cli", "-p", port, "debug", "populate", size_bytes // BYTES_OF_KEY, "key", VALUE_BYTES]
        subprocess.run([str(word) for word in fill], check=True, stdout=subprocess.DEVNULL)
        yield server.pid, port


@contextmanager
def new_keys(port: int, bytes_a_second: int) -> Iterator[None]:
    stopped = threading.Event()

    def add_keys() -> None:
        with socket.create_connection((LOOPBACK, port)) as connection, connection.makefile("rb") as replies:
            start, added = time.monotonic(), 0
            while not stopped.wait(0.02):
                keys = range(added, added := int((time.monotonic() - start) * bytes_a_second / BYTES_OF_KEY))
                connection.sendall(b"".join(b"SET new:%d:%d %s\r\n" % (start, key, b"v" * VALUE_BYTES) for key in keys))
                replies.read(len(keys) * len(b"+OK\r\n"))

    adding = threading.Thread(target=add_keys)
    adding.start()
    try:
        yield
    finally:
        stopped.set()
        adding.join()
