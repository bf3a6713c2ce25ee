"""The socket's protocol by hand, for requests that profctl would not make."""

import socket
import struct

from .profiles import Message


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def encode(fields):
    """From field numbers to numbers, texts or further such dictionaries."""
    data = b""
    for field, value in fields.items():
        if isinstance(value, int):
            data += varint(field << 3) + varint(value)
        else:
            body = encode(value) if isinstance(value, dict) else value.encode()
            data += varint(field << 3 | 2) + varint(len(body)) + body
    return data


class Connection(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX)
        self.settimeout(30)
        self.connect(str(path))

    def request(self, fields, descriptors=()):
        body = encode(fields)
        socket.send_fds(self, [struct.pack(">I", len(body)) + body], descriptors)

    def response(self):
        with self.makefile("rb", buffering=0) as file:
            (size,) = struct.unpack(">I", file.read(4))
            body = b""
            while len(body) < size:
                body += file.read(size - len(body))
        return body

    def answer(self, fields, descriptors=()):
        """The last response, which for a recording is its second."""
        self.request(fields, descriptors)
        body = self.response()
        return self.response() if Message(body).fields[2] else body
