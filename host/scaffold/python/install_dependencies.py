"""Installs the dependencies that pyproject.toml names into .venv, where the build and the tests find them."""

import subprocess
import sys
import tomllib
import venv
from pathlib import Path

PYTHON = ".venv/bin/python"


def dependencies() -> list[str]:
    try:
        found = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))
    except ValueError as error:
        sys.exit(f"pyproject.toml is not valid: {error}")
    match found.get("project", {}).get("dependencies", []):
        case list(names) if all(isinstance(name, str) for name in names):
            return names
        case _:
            sys.exit('`dependencies` in pyproject.toml must be a list, such as ["requests>=2"]')


def run(*arguments: str) -> None:
    if status := subprocess.run([PYTHON, "-I", "-m", *arguments]).returncode:
        sys.exit(status)


if requirements := dependencies():
    if not Path(PYTHON).exists():
        venv.create(".venv", symlinks=True)
    if not any(Path(".venv").glob("lib/*/site-packages/pip")):
        run("ensurepip", "--default-pip")
    run("pip", "install", "--quiet", "--disable-pip-version-check", "--", *requirements)
