"""Run a program in the open episode, and show what it printed.

Exits with 0 if the program did, 1 if it failed or was stopped, and 2 if it was not run.
"""

import argparse
import contextlib
import json
import socket
import sys
from pathlib import Path


def main(address: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("file", help="a Python file, or - for the standard input")
    file = parser.parse_args(arguments).file
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        source = data.decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        parser.error(f"{file} can't be read as UTF-8 text: {error}")
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            with contextlib.suppress(ConnectionError):  # One that is too long is refused early.
                connection.sendall(f"{json.dumps(source)}\n".encode())
            reply = json.loads(connection.makefile("rb").readline())
    except (OSError, ValueError):
        reply = {"text": "The episode has ended. The program was not run.", "exit_code": 2}
    print(reply["text"])
    return int(reply["exit_code"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
