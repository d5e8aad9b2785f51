"""Run where pip has installed both packages: checks their files, and their commands."""

import importlib.metadata
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import arrayd_server

LINKED_IN = {"event", "jsonc", "msgpack", "openssl", "protobufc", "uv", "xxhash"}
OF_THE_SYSTEM = ("ld-linux", "libc.", "libgcc_s.", "libm.", "libmvec.", "libstdc++.", "linux-vdso.")


def licences(package):
    files = importlib.metadata.files(package)
    return {file.parts[2] for file in files if file.parts[1] == "licenses" and file.read_text()}


def output(*command, **variables):
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def check_files():
    assert importlib.metadata.version("arrayd") == importlib.metadata.version("arrayd-server")
    assert licences("arrayd") == {"LICENSE"}
    has_cuda = b"libnvrtc.so" in arrayd_server.PROGRAM.read_bytes()
    expected = {"LICENSE"} | LINKED_IN | ({"cccl", "cuda"} if has_cuda else set())
    assert licences("arrayd-server") >= expected
    print("The daemon has", "both back ends." if has_cuda else "the CPU back end only.")
    for program in (arrayd_server.PROGRAM, "arrayctl"):
        for line in output(program, LD_TRACE_LOADED_OBJECTS="1").splitlines():
            assert Path(line.split()[0]).name.startswith(OF_THE_SYSTEM), line


def check_shared_daemon(*command):
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/socket"
        flags = ["--listen", address, "--cache-dir", "none"]
        with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as daemon:
            try:
                assert any("listening on" in line for line in daemon.stderr)
                answer = output("arrayctl", "--connect", address, "reduce", "x=[3,1,2]", "op=sum")
            finally:
                daemon.terminate()
        assert (answer, daemon.returncode) == ("6\n", 0)


def check_finding_nvrtc():
    with tempfile.TemporaryDirectory() as packages:
        folder = Path(packages, "nvidia/cu13/lib")
        folder.mkdir(parents=True)
        (folder / "libnvrtc.so.13").touch()
        show = "import arrayd_server; print(arrayd_server.environment()['LD_LIBRARY_PATH'])"
        path = output(sys.executable, "-c", show, PYTHONPATH=packages, LD_LIBRARY_PATH="/own")
        assert path == f"/own:{folder}\n", path


check_files()
check_shared_daemon("arrayd")
check_shared_daemon(sys.executable, "-m", "arrayd", "serve")
check_finding_nvrtc()
print("The installed wheels work.")
