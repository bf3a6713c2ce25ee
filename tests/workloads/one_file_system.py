"""
one_file_system.py DIRECTORY FILE: mounts a FUSE file system in which every name is a copy of that file. After SIGUSR1
it is slow.
"""

import ctypes
import errno
import os
import pathlib
import signal
import struct
import sys
import time

LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
ROOT, KEEP_CACHE = 1, 2

contents = pathlib.Path(sys.argv[2]).read_bytes()
nodes = {}


def attributes(node):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, len(contents), 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body):
    """Nothing is valid for any time, so the kernel asks again and again."""
    if operation == INIT:
        return struct.pack("<4I2HI", 7, 31, 1 << 17, 0, 0, 0, 4096).ljust(64, b"\0")
    if operation == LOOKUP:
        node = nodes.setdefault(body, len(nodes) + 2)
        return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + attributes(node)
    if operation == GETATTR:
        return bytes(16) + attributes(node)
    if operation == OPEN:
        return struct.pack("<Q2I", 0, KEEP_CACHE, 0)
    if operation == READ:
        _, offset, size = struct.unpack_from("<2QI", body)
        return contents[offset : offset + size]
    return None


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
assert ctypes.CDLL(None).mount(b"none", sys.argv[1].encode(), b"fuse", ctypes.c_ulong(0), options.encode()) == 0
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
while request := os.read(device, 1 << 20):
    _, operation, serial, node = struct.unpack_from("<2I2Q", request)
    if operation not in (FORGET, INTERRUPT, BATCH_FORGET):
        time.sleep(0.1 * bool(signal.sigpending()))
        body = answer(operation, node, request[40:])
        error = -errno.ENOSYS if body is None else 0
        os.write(device, struct.pack("<IiQ", 16 + len(body or b""), error, serial) + (body or b""))
