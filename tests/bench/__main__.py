"""arrayd's benchmarks. Run `python3 tests/bench COMMAND --help` for each one's options."""

import argparse
import io
import sys

import adl.command
import analyses
import cancelling
import graphs
import handoff
import reading
import report.command
import request_path.command
import throughput.command

COMMANDS = {
    "kernels": throughput.command,
    "requests": request_path.command,
    "adl": adl.command,
    "analyses": analyses,
    "graphs": graphs,
    "cancel": cancelling,
    "handoff": handoff,
    "files": reading,
    "report": report.command,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_options(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    return int(options.run(options))


if __name__ == "__main__":
    sys.exit(main())
