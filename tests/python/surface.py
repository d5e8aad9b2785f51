"""Prints all that programs may rely on, a line for each: see tests/fixtures/released.txt."""

import inspect
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import arrayd
import arrayd.dask
import arrayd.files
from daemons import BIN, ROOT, Daemon


def wire(connection):
    for operation in connection.call("ops"):
        yield f"op {operation['name']}"
        for part in ("args", "outputs"):
            yield from (f"op {operation['name']} {part} {name_of(x)}" for x in operation[part])
    for operation in ("hello", "stats"):
        yield from (f"op {operation} reply {key}" for key in connection.call(operation))


def name_of(entry):
    return entry if isinstance(entry, str) else entry["name"]


def metrics(daemon):
    url = re.search(r"metrics are at (\S+)", daemon.log())[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        return [
            f"metric {m}" for m in re.findall(r"^# TYPE (.*)", page.read().decode(), re.MULTILINE)
        ]


def settings():
    for command in (
        [BIN / "arrayd", "--help"],
        *(
            [BIN / "arrayctl", "help", *topic]
            for topic in ([], ["bench"], ["ping"], ["top"], ["token"])
        ),
        [sys.executable, "-m", "arrayd", "load", "--help"],
    ):
        program = "load" if "load" in command else command[0].name
        text = subprocess.check_output(command, text=True)
        flags = re.findall(r"^ +(?:-\w(?: \w+)?, )?(--[a-z-]+)", text, re.MULTILINE)
        yield from (f"{program} {word}" for word in flags + re.findall(r"ARRAYD_\w+", text))


def c_api():
    header = re.sub(
        r"/\*.*?\*/", "", (ROOT / "client/include/arrayd.h").read_text(), flags=re.DOTALL
    )
    return [f"c {name}" for name in re.findall(r"\b(?:arrayd|ARRAYD)_\w+", header)]


def python_api(path, thing):
    yield f"python {path}"
    if inspect.ismodule(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception)):
        for name in getattr(thing, "__all__", dir(thing)):
            if not name.startswith("_"):
                yield from python_api(f"{path}.{name}", getattr(thing, name))
    elif inspect.isfunction(thing):
        for name, parameter in inspect.signature(thing).parameters.items():
            if name != "self" and parameter.kind in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                yield f"python {path} {name}"


def surface():
    lines = {*settings(), *c_api()}
    for module in (arrayd, arrayd.dask, arrayd.files):
        lines.update(python_api(module.__name__, module))
    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder, "tokens")
        made = subprocess.run(
            [BIN / "arrayctl", "token", "u", "--quota", "1GiB", "--quiet"],
            capture_output=True,
            text=True,
            check=True,
        )
        tokens.write_text(made.stdout)
        flags = [
            "--metrics",
            "127.0.0.1:0",
            "--tokens",
            tokens,
            "--state-dir",
            Path(folder, "state"),
        ]
        with Daemon(*flags) as daemon, daemon.connect(token=made.stderr.strip()) as connection:
            lines.update(wire(connection), metrics(daemon))
    return lines


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
