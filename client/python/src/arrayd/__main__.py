"""`python -m arrayd`: the command line."""

from __future__ import annotations

import argparse
import csv
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from . import DeniedError, DisconnectedError, Error, InvalidError, connect
from ._daemon import become_daemon
from .files import FileWarning, load
from .files._formats import FORMATS

# As arrayctl's.
FAILED, MALFORMED, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130
MOST_SKIPPED_LINES = 1_000_000
CONNECTING = ("address", "token", "token_file", "tls_ca", "client_cert", "client_key", "timeout")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(_fail(f"{message}; see {self.prog} --help", MALFORMED))


def _fail(message: object, status: int) -> int:
    _say(message)
    return status


def _say(message: object) -> None:
    """One line, in which a file's text cannot drive the terminal."""
    line = re.sub(r"\s*\n\s*", " ", str(message).strip())
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    print(f"arrayd: {line}", file=sys.stderr)


def _name_list(text: str) -> list[str]:
    try:
        return next(csv.reader([text], skipinitialspace=True)) or [""]
    except csv.Error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list like A,B") from None


def _line_list(text: str) -> list[int]:
    lines: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"(\d+)(?:-(\d+))?", part.strip())
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not span or 0 in span:
            raise argparse.ArgumentTypeError(f"{part!r} is not a line, or a range like 2-4")
        if span[MOST_SKIPPED_LINES:]:
            raise argparse.ArgumentTypeError(f"{part!r} is over {MOST_SKIPPED_LINES} lines")
        lines += span
    return lines


def _dtype_list(text: str) -> list[tuple[str, str]]:
    pairs = [item.rpartition("=") for item in _name_list(text)]
    if not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not like pt=float32")
    return [(name, dtype) for name, _, dtype in pairs]


def _number(text: str) -> float:
    try:
        return int(text) if re.fullmatch(r"[+-]?\d+", text) else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _seconds(text: str) -> float:
    time = re.fullmatch(r"(\d+\.?\d*)(us|ms|s|m|h|)", text)
    if not time or not float(time[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time like 5s or 200ms")
    return float(time[1]) * {"us": 1e-6, "ms": 1e-3, "m": 60, "h": 3600}.get(time[2], 1)


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


def _add_load(command: argparse.ArgumentParser) -> None:
    names: dict[str, Any] = {"type": _name_list, "action": "extend", "metavar": "A,B"}
    add = command.add_argument
    add("path", metavar="FILE", nargs="+")
    add("prefix", metavar="/PREFIX")
    add("--format", choices=FORMATS, help="by default, the file's extension says")
    add("--columns", **names, help="load only these; * and ? are wildcards")
    add("--exclude", **names, help="leave these out")
    add("--fill", type=_number, metavar="NUMBER", help="stands in for missing numbers")
    add("--replace", action="store_true", help="remove what is already under the prefix")
    add("-q", "--quiet", action="store_true", help="show no progress, and do not list the arrays")

    add = command.add_argument_group("ROOT").add_argument
    add("--tree", metavar="NAME", help="the TTree or RNTuple; by default, the only one or Events")

    add = command.add_argument_group("CSV").add_argument
    add("--encoding", metavar="NAME", help="if it is not UTF-8, such as utf-16 or cp1252")
    add("--delimiter", type=_delimiter, metavar="MARK", help="the character between cells, or tab")
    add("--decimal", metavar="MARK", help="the decimal mark, . or ,")
    add("--dates", metavar="ORDER", help="dmy or mdy, for dates such as 01/02/2024")
    add("--header", type=int, metavar="LINE", help="the line that names the columns")
    add("--names", **names, help="name the columns; without --header, there is no header")
    add("--skip-lines", type=_line_list, action="extend", metavar="2,7-9", help="leave these out")
    add("--keep-totals", action="store_true", help="load a row that looks like totals")
    add("--keep-empty-rows", action="store_true", help="take empty rows for missing values")
    add("--dtype", type=_dtype_list, action="extend", metavar="A=DTYPE", help="such as pt=float32")

    add = command.add_argument_group("connection").add_argument
    add("--connect", dest="address", help="unix:PATH, tcp:HOST:PORT or tls:HOST:PORT")
    add("--token", help="who you are; $ARRAYD_TOKEN keeps it off the command line")
    add("--token-file", metavar="FILE", help="read the token from a file")
    add("--token-in-clear", action="store_true", help="send it beyond loopback even without TLS")
    add("--tls-ca", metavar="FILE", help="use TLS, and trust this CA alone")
    add("--client-cert", metavar="FILE", help="use TLS, and show this certificate")
    add("--client-key", metavar="FILE", help="its key, if that is in another file")
    add("--timeout", type=_seconds, metavar="TIME", help="give up on a silent daemon, as in 5s")


def _parse(arguments: Sequence[str] | None) -> dict[str, Any]:
    parser = _Parser(prog="python -m arrayd", allow_abbrev=False)
    summary = "Publish the columns of ROOT, Parquet, Arrow, CSV, JSON Lines, .npy or .npz files."
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    commands.add_parser("serve", help="Run a shared daemon. It takes the daemon's flags.")
    command = commands.add_parser(
        "load",
        help=summary,
        description=summary,
        usage="%(prog)s FILE... /PREFIX [OPTION]...",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    _add_load(command)
    return vars(parser.parse_args(arguments))


def _load(given: dict[str, Any]) -> int:
    quiet = given.pop("quiet", False)
    if given.pop("token_in_clear", False):
        os.environ["ARRAYD_TOKEN_IN_CLEAR"] = "1"
    try:
        connection = connect(**{key: given.pop(key, None) for key in CONNECTING})
    except (DeniedError, DisconnectedError) as error:
        return _fail(error, UNREACHABLE)
    with connection, warnings.catch_warnings():
        warnings.simplefilter("always", FileWarning)
        warnings.showwarning = lambda message, *_, **__: _say(message)
        given["dtype"] = dict(given.get("dtype", ()))
        names = load(connection, progress=False if quiet else None, **given)
        for name in () if quiet else names:
            array = connection.call("describe", x=name)
            print(f"{name}: {array['dtype']} {array['shape']}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] == "serve":
            become_daemon(arguments[1:])
        status = _load(_parse(arguments))
        sys.stdout.flush()
    except InvalidError as error:
        return _fail(error, MALFORMED)
    except (DisconnectedError, TimeoutError) as error:
        return _fail(error, UNREACHABLE)
    except BrokenPipeError:
        # The arrays are published, and only their listing was unwanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Error, OSError) as error:
        return _fail(error, FAILED)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    return status


if __name__ == "__main__":
    sys.exit(main())
