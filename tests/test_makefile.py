"""`make demo` ends up with a Python that is recent enough, or says that it needs one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

# A real Python that reports another version. Its venvs hold itself, and programs that name it.
PYTHON = """#!/bin/sh
if [ "$1" = -c ]; then exec {real} -S -c "import sys; sys.version_info = {version}; $2"; fi
case "$*" in *--clear*) rm -rf .venv;; esac
mkdir -p .venv/bin && cp "$0" .venv/bin/python
for name in pip refgame; do
    printf '#!/bin/sh\\necho %s of {name}\\n' $name > .venv/bin/$name && chmod +x .venv/bin/$name
done
"""


@pytest.fixture
def make(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)
    (tmp_path / "pyproject.toml").touch()
    for name, version in {"old": (3, 9), "new": (3, 12)}.items():
        (tmp_path / name).write_text(PYTHON.format(real=sys.executable, version=version, name=name))
        (tmp_path / name).chmod(0o755)

    def run(python):
        command = ["make", "--silent", "demo", f"PYTHON=./{python}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_venv_from_an_old_python_is_replaced_once(make, tmp_path):
    subprocess.run(["./old", "-m", "venv", ".venv"], cwd=tmp_path, check=True)
    assert make("new").stdout.splitlines() == ["pip of new", "refgame of new"]
    assert make("old").stdout.splitlines() == ["refgame of new"]


def test_an_old_python_is_refused_before_it_makes_anything(make, tmp_path):
    assert "needs Python 3.11" in make("old").stderr
    assert not (tmp_path / ".venv").exists()
