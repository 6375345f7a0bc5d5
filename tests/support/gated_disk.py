"""Runs `troperoom` with file-system calls under a directory named `gated` blocked on demand."""

import os
import subprocess
import sys
import time
from pathlib import Path

_VARIABLE = "DISK_GATE_DIRECTORY"


class DiskGate:
    """Pass `launch` to `make_relay`. The calls are `fsync`, `stat`, `lstat` and `open`."""

    def __init__(self, directory):
        self._directory = directory

    def launch(self, args, env, log_path):
        command = [os.environ.get("RELAY_PYTHON", sys.executable), "-P", __file__, *args]
        with log_path.open("a") as log:
            env = env | {_VARIABLE: str(self._directory)}
            return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env)

    def block(self, call_name):
        (self._directory / f"{call_name}.blocked").touch()

    def unblock(self, call_name):
        (self._directory / f"{call_name}.blocked").unlink()

    def is_waiting(self, call_name):
        return (self._directory / f"{call_name}.waiting").exists()


def install_gate(call_name):
    real_call, prefix = getattr(os, call_name), f"{os.environ[_VARIABLE]}/{call_name}"

    def call_when_unblocked(target, *args, **kwargs):
        path = Path(f"/proc/self/fd/{target}").readlink() if isinstance(target, int) else target
        while "/gated/" in str(path) and os.access(f"{prefix}.blocked", os.F_OK):
            Path(f"{prefix}.waiting").touch()
            time.sleep(0.01)
        return real_call(target, *args, **kwargs)

    setattr(os, call_name, call_when_unblocked)


if __name__ == "__main__":
    from troperoom.cli import main

    for name in ("fsync", "stat", "lstat", "open"):
        install_gate(name)
    main()
