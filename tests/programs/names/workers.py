# In a free-threaded build, each thread but the first runs its own copy of the bytecode.
import ctypes
import threading


def work() -> None:
    malloc = ctypes.CDLL(None).malloc
    malloc(1_100_000)
    malloc(1_200_000)


thread = threading.Thread(target=work)
thread.start()
thread.join()
