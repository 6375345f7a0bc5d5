"""A temporary home directory and project directory, with the paths of their settings files."""

import json

import pytest


class SettingsPaths:
    def __init__(self, root):
        self.home, self.project_directory = root / "home", root / "project"
        self.user, self.project = (
            directory / ".troperoom/settings.json" for directory in (self.home, self.project_directory)
        )
        for path in (self.user, self.project):
            path.parent.mkdir(parents=True)

    def write_settings(self, user=None, project=None):
        for path, data in ((self.user, user), (self.project, project)):
            if data is not None:
                path.write_text(json.dumps(data))


@pytest.fixture(autouse=True)
def settings_paths(tmp_path, monkeypatch):
    settings_paths = SettingsPaths(tmp_path)
    monkeypatch.setenv("HOME", str(settings_paths.home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(settings_paths.home / "config"))
    monkeypatch.chdir(settings_paths.project_directory)
    return settings_paths
