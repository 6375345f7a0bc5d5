"""Finds the system's Chromium."""

import os
import shutil

FULL_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Chromium without its user interface, which costs as much CPU time as the pages do.
HEADLESS_SHELL_NAMES = ("chromium-headless-shell",)


def find_chromium(names=FULL_BROWSER_NAMES + HEADLESS_SHELL_NAMES):
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or name it in $CHROMIUM."
    return program
