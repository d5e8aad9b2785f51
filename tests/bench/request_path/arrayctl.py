"""Drives the daemon with arrayctl."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from harness.record import Json
from harness.timing import stopwatch

PATIENCE_SECONDS = 60
NEW_PROCESSES = 51


class Arrayctl:
    def __init__(self, program: Path, address: str) -> None:
        self._command = [str(program.absolute()), "--connect", address]

    def bench(self, arguments: str) -> list[Json]:
        """The runs of `arrayctl bench`: one, or one for each step of a sweep."""
        done = subprocess.run(
            [*self._command, "--json", "--quiet", "bench", *arguments.split()],
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        runs: list[Json] = json.loads(done.stdout or "{}").get("runs", [])
        if done.returncode != 0:
            problems = [run["first_problem"] for run in runs if "first_problem" in run]
            raise RuntimeError(f"arrayctl exited with {done.returncode}: {problems or done.stderr}")
        return [{key: run[key] for key in run if key != "histogram"} for run in runs]

    def new_process_ms(self, *arguments: str) -> float:
        """From starting a process until it has printed its answer and exited."""
        command = [*self._command, *arguments]
        discard = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

        def once() -> None:
            pid = os.posix_spawn(command[0], command, os.environ, file_actions=discard)
            if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
                raise RuntimeError(f"arrayctl exited with {status}")

        return statistics.median(stopwatch(once) for _ in range(NEW_PROCESSES)) * 1e3
