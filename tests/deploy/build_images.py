"""Follows the Dockerfile without Docker: each stage is a copy of a root, ROOTS/base at first.

    build_images.py ROOTS TARGET...

The CUDA back end is not compiled. The programs of $ARRAYD_CUDA_BUILD stand in for that one step,
and this machine's toolkit for NVIDIA's image.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from dockerfile import REPOSITORY, Stage, read_stages

TOOLKIT = "/usr/local/cuda"


def context_files() -> list[str]:
    patterns = (REPOSITORY / ".dockerignore").read_text().splitlines()
    ignored = [
        f":(exclude,glob){pattern}{below}"
        for pattern in patterns
        if pattern and not pattern.startswith("#")
        for below in ("", "/**")
    ]
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *ignored]
    return subprocess.check_output(listing, cwd=REPOSITORY, text=True).split("\0")[:-1]


def copy_file(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, folder, follow_symlinks=False)


class Builder:
    def __init__(self, roots: Path) -> None:
        self.roots = roots
        self.stages = read_stages()
        self.built = {"${BASE}": roots / "base"}

    def root_of(self, name: str) -> Path:
        if name not in self.built:
            stage, root = self.stages[name], self.roots / name
            parent = self.root_of(stage.parent)
            if root.exists():
                shutil.rmtree(root)
            subprocess.run(["cp", "--archive", parent, root], check=True)
            for step in stage.steps:
                print(f"== {name}: {' '.join(step)}", flush=True)
                follow = self.copy if step[0] == "COPY" else self.run
                follow(stage, root, step[1:])
            self.built[name] = root
        return self.built[name]

    def copy(self, stage: Stage, root: Path, words: list[str]) -> None:
        target = root / Path(stage.settings.folder, words[-1]).relative_to("/")
        match words[:-1]:
            case ["--from=toolkit", _]:
                target.mkdir()  # each RUN mounts it
            case [origin, folder] if origin.startswith("--from="):
                source = self.root_of(origin.removeprefix("--from=")) / folder.lstrip("/")
                subprocess.run(["cp", "--archive", f"{source}/.", target], check=True)
            case ["."]:
                for name in context_files():
                    copy_file(REPOSITORY / name, (target / name).parent)
            case names:
                for name in names:
                    copy_file(REPOSITORY / name, target)

    def run(self, stage: Stage, root: Path, words: list[str]) -> None:
        if words == ["deploy/docker/build", "cuda"]:
            for program in ("arrayd", "arrayctl"):
                built = Path(os.environ["ARRAYD_CUDA_BUILD"], "bin", program)
                copy_file(built, root / "stage/usr/local/bin")
            return
        options = ["--chdir", stage.settings.folder]
        if (root / TOOLKIT.lstrip("/")).exists():
            options += ["--ro-bind", TOOLKIT, TOOLKIT]
        enter = Path(__file__).with_name("enter")
        subprocess.run([enter, root, *options, *words], check=True)


if __name__ == "__main__":
    builder = Builder(Path(sys.argv[1]))
    for wanted in sys.argv[2:]:
        builder.root_of(wanted)
