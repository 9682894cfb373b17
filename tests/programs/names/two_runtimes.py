"""Starts a JVM in this process, and has each line of input take a direct buffer of that size from it."""
import ctypes
import sys
from ctypes import c_char_p, c_int, c_void_p
from typing import Any

JNI_VERSION_1_8 = 0x10008
# Places in JNIEnv's table of functions.
FIND_CLASS, CALL_STATIC_OBJECT_METHOD, GET_STATIC_METHOD_ID = 6, 114, 113


class Arguments(ctypes.Structure):
    _fields_ = [("version", c_int), ("count", c_int), ("options", c_void_p), ("ignores_unknown", c_int)]


def call(place: int, *arguments: Any) -> c_void_p:
    table = ctypes.cast(env, ctypes.POINTER(ctypes.POINTER(c_void_p))).contents
    function = ctypes.CFUNCTYPE(c_void_p, c_void_p, *map(type, arguments))(table[place])
    return c_void_p(function(env, *arguments))


def take_buffer(size: int) -> None:
    call(CALL_STATIC_OBJECT_METHOD, buffers, allocate, c_int(size))


vm, env = c_void_p(), c_void_p()
libjvm = ctypes.CDLL(sys.argv[1])
libjvm.JNI_CreateJavaVM(ctypes.byref(vm), ctypes.byref(env), ctypes.byref(Arguments(JNI_VERSION_1_8)))
buffers = call(FIND_CLASS, c_char_p(b"java/nio/ByteBuffer"))
allocate = call(GET_STATIC_METHOD_ID, buffers, c_char_p(b"allocateDirect"), c_char_p(b"(I)Ljava/nio/ByteBuffer;"))
take_buffer(1)
print("ready", flush=True)
for line in sys.stdin:
    take_buffer(int(line))
    print("done", flush=True)
