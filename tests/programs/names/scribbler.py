"""Allocates while the link from one of its frames to the caller's leads nowhere, and then while it leads to itself."""
import ctypes
import os
import sys

kept: list[bytes] = []


def frame_address(frame: object) -> int:
    # From 3.11 a frame object only points at the frame.
    return ctypes.c_uint64.from_address(id(frame) + 24).value if sys.version_info >= (3, 11) else id(frame)


def scribble(is_cycle: bool, size: int) -> None:
    own, caller = frame_address(sys._getframe(0)), frame_address(sys._getframe(1))
    words = (ctypes.c_uint64 * 8).from_address(own)
    place = list(words).index(caller)
    words[place] = own if is_cycle else 0x1000
    kept.append(bytes(size))
    words[place] = caller


scribble(False, 1_100_000)
scribble(True, 1_200_000)
kept.append(bytes(1_300_000))
os._exit(0)
