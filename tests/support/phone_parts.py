"""The processes of a test's phone, which run in its namespaces. The first argument names one."""

import asyncio
import ctypes
import errno
import os
import socket
import struct
import sys


def refuse_vsock() -> None:
    """adbd would also listen on a VM's vsock, which a network namespace need not hide."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    allow, fail = 0x7FFF0000, 0x50000 | errno.EAFNOSUPPORT
    socket_call = {"x86_64": 41, "aarch64": 198}[os.uname().machine]
    steps = [
        (load, 0, 0, 0),
        (jump_if_equal, 0, 3, socket_call),
        (load, 0, 0, 16),
        (jump_if_equal, 0, 1, socket.AF_VSOCK),
        (give, 0, 0, fail),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, filter_mode = 22, ctypes.c_ulong(2)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert ctypes.CDLL(None).prctl(set_seccomp, filter_mode, program) == 0


def daemon(root: str, port: str, adbd: str, libraries: str) -> None:
    refuse_vsock()
    os.chroot(root)
    os.chdir("/")
    os.execve(adbd, [adbd], {"ADBD_PORT": port, "LD_LIBRARY_PATH": libraries, "PATH": "/bin"})


async def pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while piece := await source.read(1 << 20):
        sink.write(piece)
        await sink.drain()
    sink.close()


async def serve(port: str, handler: object) -> None:
    server = await asyncio.start_server(handler, "127.0.0.1", int(port))
    await server.serve_forever()


def cable(port: str, daemon_port: str) -> None:
    """Carries bytes to adbd, until it is killed."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(daemon_port))
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    asyncio.run(serve(port, carry))


def stranger(port: str) -> None:
    """A phone that knows no key, and challenges each. Debian's adbd lets everybody in."""
    auth, token, public_key = int.from_bytes(b"AUTH", "little"), 1, 3

    async def challenge(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            command, kind, _, size, _, _ = struct.unpack("<6I", await reader.readexactly(24))
            await reader.readexactly(size)
            if (command, kind) != (auth, public_key):
                header = struct.pack("<6I", auth, token, 0, 20, 0, auth ^ 0xFFFFFFFF)
                writer.write(header + bytes(20))

    asyncio.run(serve(port, challenge))


{"daemon": daemon, "cable": cable, "stranger": stranger}[sys.argv[1]](*sys.argv[2:])
