"""The `kernstop` command. Each subcommand imports what it needs only when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from kernstop.cli.errors import report_error

BROKEN_PIPE_STATUS = 141  # as a shell reports SIGPIPE
# The module and the help line of each subcommand.
COMMANDS = {
    "check": ("kernstop.cli.check", "check the form of a regression model on a file"),
    "merge": ("kernstop.cli.merge", "join the shards of a study into one run"),
    "run": ("kernstop.cli.run", "run a simulation study from Hydra configs"),
    "test": ("kernstop.cli.test_command", "test whether y depends on x in a table of data"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand in `argv` (by default `sys.argv[1:]`), and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="kernstop",
        description="Nonparametric tests from early-stopped kernel gradient descent.",
        epilog="`kernstop COMMAND --help` describes a command.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(arguments[:1]).command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = importlib.import_module(COMMANDS[command][0]).main(arguments[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has closed the pipe. Python flushes standard output again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE_STATUS
    except KeyboardInterrupt:
        return report_error("interrupted", 130)
    return status
