"""The command that ninja runs: `client.py STEP DIGEST`. It asks the broker to do the step.

It starts thousands of times, so it is short and imports only what is compiled into Python.
"""

import _socket
import posix
import sys


def _run() -> int:
    address = posix.environ.get(b"ORCHESTRATOR_BROKER")
    if address is None:
        import os

        sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__)))))
        from orchestrator.steps.broker_start import join_plain_ninja

        address = os.fsencode(join_plain_ninja())
    reply = b""
    try:
        connection = _socket.socket(_socket.AF_UNIX)
        connection.connect(address)
        connection.sendall(f"{sys.argv[1]} {sys.argv[2]}\n".encode())
        while chunk := connection.recv(1 << 16):
            reply += chunk
    except OSError:
        reply = b""
    reply = reply or b"1error: the process that runs the steps has gone; build again\n"
    sys.stdout.buffer.write(reply[1:])
    sys.stdout.buffer.flush()
    return int(reply[:1])


if __name__ == "__main__":
    posix._exit(_run())
