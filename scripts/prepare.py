"""Brings .venv and the built page up to date. Each step is skipped while its inputs are unchanged."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
_GENERATED = {"node_modules", "__pycache__", "dist"}
# onnxruntime, which the `search` extra needs, has no build for this version. Its tests are skipped there.
_FIRST_PYTHON_WITHOUT_SEARCH = (3, 15)


def iter_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.name not in _GENERATED:
        for child in sorted(path.iterdir()):
            yield from iter_files(child)


def hash_inputs(inputs: list[str]) -> str:
    hasher = hashlib.sha256(bytes(ROOT))
    for file in (file for name in inputs for file in iter_files(ROOT / name)):
        hasher.update(bytes(file) + file.read_bytes())
    return hasher.hexdigest()


def run_step(
    title: str, inputs: list[str], output_path: Path, command: list[str | Path], directory: Path = ROOT
) -> None:
    hash_path = VENV / "stamps" / title
    if output_path.exists() and hash_path.exists() and hash_path.read_text() == hash_inputs(inputs):
        return
    sys.stderr.write(f"{title}…\n")
    environment = os.environ | {"PYTHON": str(PYTHON)}
    result = subprocess.run(
        command, cwd=directory, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if result.returncode:
        sys.stderr.buffer.write(result.stdout)
        sys.exit(f"{title} failed.")
    hash_path.parent.mkdir(parents=True, exist_ok=True)
    hash_path.write_text(hash_inputs(inputs))


def npm_install(title: str, directory: str, *options: str) -> None:
    lock, modules = f"{directory}/package-lock.json", ROOT / directory / "node_modules"
    run_step(title, [lock], modules, ["npm", "ci", "--no-audit", "--no-fund", *options], ROOT / directory)


def create_venv() -> None:
    """Create `VENV`, replacing one that another Python version made."""
    if not Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}), "pip").exists():
        venv.create(VENV, clear=True, with_pip=True, symlinks=True)


def pip_install(for_tests: bool) -> None:
    pip: list[str | Path] = [PYTHON, "-m", "pip", "install", "--no-deps"]
    title, lock = ("Installing test tools", "dev") if for_tests else ("Installing Python packages", "run")
    # The tests import a small part of what their tools hold, and compile that part as they go.
    packages = [*pip, "--no-compile" if for_tests else "--compile", "-r", f"requirements/{lock}.txt"]
    run_step(title, [f"requirements/{lock}.txt"], PYTHON, packages)
    if for_tests and sys.version_info < _FIRST_PYTHON_WITHOUT_SEARCH:
        search = [*pip, "--no-compile", "-r", "requirements/search.txt"]
        run_step("Installing the search extra", ["requirements/search.txt"], PYTHON, search)
    editable = [*pip, "--no-build-isolation", "-e", "."]
    run_step("Installing Troperoom", ["pyproject.toml"], VENV / "bin" / "troperoom", editable)


def install_test_clients() -> None:
    for lock_file in iter_files(ROOT / "tests"):
        if lock_file.name == "package-lock.json":
            directory = lock_file.parent.relative_to(ROOT)
            npm_install(
                f"Installing clients for the {directory.parent.name} tests",
                str(directory),
                "--ignore-scripts",
            )


def main(for_tests: bool) -> None:
    node = shutil.which("node")
    if not node or int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) < 26:
        sys.exit("Troperoom's page is built with Node 26 or later, which was not found.")
    create_venv()
    with ThreadPoolExecutor() as pool:
        page_packages = pool.submit(npm_install, "Installing the page's packages", "web")
        clients = pool.submit(install_test_clients) if for_tests else None
        pip_install(for_tests)
        page_packages.result()
        page = ROOT / "relay" / "troperoom_relay" / "static" / "index.html"
        build: list[str | Path] = ["npm", "run", "build"]
        run_step(
            "Building Studio",
            ["web", "engine_wasm", "protocol", "project", "mcp_client"],
            page,
            build,
            ROOT / "web",
        )
        if clients:
            clients.result()


if __name__ == "__main__":
    main(for_tests="--tests" in sys.argv)
