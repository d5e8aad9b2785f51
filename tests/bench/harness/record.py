"""The JSON file of one run: where it ran, and a row for each measurement."""

import datetime
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def describe_error(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def cores() -> int:
    return len(os.sched_getaffinity(0))


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {cores()} cores"


class Record:
    def __init__(self, path: Path | None, benchmark: str, backend: str) -> None:
        self._path = path
        self.rows: list[Json] = []
        self.versions = {"Python": platform.python_version()}
        self.facts: Json = {
            "benchmark": benchmark,
            "backend": backend,
            "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
            "processor": processor(),
        }

    def describe(self, hello: dict[str, str]) -> None:
        self.versions["arrayd"] = hello["version"]
        self.facts["device"] = hello["device"] if hello["backend"] == "cuda" else processor()

    def add(self, row: Json) -> None:
        """Saves at once, so that a run which is cut short keeps its rows."""
        self.rows.append(row)
        if self._path:
            document = {**self.facts, "versions": self.versions, "rows": self.rows}
            self._path.write_text(json.dumps(document, indent=1) + "\n")

    def exit_status(self) -> int:
        """A missed target is a result; only a row that failed or was wrong fails the run."""
        return int(any("error" in row for row in self.rows))
