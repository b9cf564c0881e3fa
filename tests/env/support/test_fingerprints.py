"""A stage's key follows its code, and nothing else in its files."""

import pytest

from refgame_env.support import fingerprints

FILES = {
    "__init__.py": "",
    "stage.py": (
        "from typing import TYPE_CHECKING\n"
        "from made_up.near import far\n"
        "if TYPE_CHECKING:\n"
        "    from made_up import typed\n"
        "def run():\n"
        "    '''Runs.'''\n"
        "    from made_up import lazy\n"
        "    return 1  # one\n"
    ),
    "near.py": "import made_up.far as far\n",
    "far.py": "import made_up.stage\nVALUE = 1\n",
    "lazy.py": "VALUE = 1\n",
    "typed.py": "VALUE = 1\n",
    "unrelated.py": "VALUE = 1\n",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("stage.py", "return 1", "return 2", True),
        ("far.py", "1", "2", True),
        ("lazy.py", "1", "2", True),
        ("stage.py", "# one", "# uno", False),
        ("stage.py", "Runs.", "Goes.", False),
        ("stage.py", "return 1", "return (\n1\n)", False),
        ("typed.py", "1", "2", False),
        ("unrelated.py", "1", "2", False),
    ],
)
def test_code_digest_changes_with_code_alone(tmp_path, monkeypatch, file, old, new, counts):
    package = tmp_path / "made_up"
    package.mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)

    def digest_in_a_new_process():
        monkeypatch.setattr(fingerprints, "SOURCES", fingerprints.read_sources("made_up"))
        return fingerprints.code_digest("made_up.stage")

    before = digest_in_a_new_process()
    assert old in FILES[file]
    (package / file).write_text(FILES[file].replace(old, new))
    assert fingerprints.code_digest("made_up.stage") == before
    assert (digest_in_a_new_process() != before) == counts


def test_a_digest_is_the_same_under_every_version_of_python():
    source = b"""
def area(shape, /, *, unit="", **more) -> str:
    class Inner: ...
    return f"{shape!r:>{unit}}{more[0]:.1f}" f"" + {**more, 0: None}.get(0.0, False)
"""
    assert fingerprints._parse(source)[0][:16] == "da852fa641eca439"
