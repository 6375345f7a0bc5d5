"""Runs `troperoom` in a process that is forked from a server which has already imported it.

Imports dominate start-up. Arguments, environment, files and signals work as for the real command.
"""

import multiprocessing
import os
import sys
from multiprocessing import forkserver
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import NamedTemporaryFile

from tests.support.waiting import WAIT_TIMEOUT_SECONDS

_context = multiprocessing.get_context("forkserver")


def start_fork_server():
    """Start the server without waiting. Call it before a test changes the environment, which imports read."""
    _context.set_forkserver_preload(["tests.support.preloaded"])
    forkserver.ensure_running()


class ForkedProcess:
    """The subset of the Popen interface that Relay uses."""

    def __init__(self, args, env, log_path):
        read_end, write_end = _context.Pipe(duplex=False)
        with read_end, write_end:
            target_args = (list(map(str, args)), dict(env), write_end, log_path)
            self._process = _context.Process(target=_run_command, args=target_args, daemon=True)
            self._process.start()
            self.stdout = os.fdopen(os.dup(read_end.fileno()))
        self.pid = self._process.pid

    def send_signal(self, signal_number):
        if self._process.is_alive():
            os.kill(self.pid, signal_number)

    def wait(self, timeout):
        self._process.join(timeout)
        assert self._process.exitcode is not None, "the process did not end"
        return self._process.exitcode


def run_forked(*args, **env):
    with NamedTemporaryFile("r") as errors:
        process = ForkedProcess(args, os.environ | env, errors.name)
        with process.stdout:
            output = process.stdout.read()
        return CompletedProcess(args, process.wait(WAIT_TIMEOUT_SECONDS), output, errors.read())


def _run_command(args, env, stdout, log_path):
    from troperoom.cli import main

    os.environ.clear()
    os.environ.update(env)
    with stdout, Path(log_path).open("a") as log:
        os.dup2(stdout.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    sys.stdout = os.fdopen(sys.stdout.fileno(), "w", closefd=False)  # The old object assumes a seekable file.
    sys.argv[1:] = args
    main()
