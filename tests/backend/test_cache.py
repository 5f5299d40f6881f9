import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from motes.backend import cache
from motes.backend.choice import open_device

from support import ROOT, launch


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MOTES_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_one_builds_while_the_others_wait():
    builds = []

    def build():
        builds.append(time.sleep(0.2))
        return b"code"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: cache.remembered("a", "key", build), range(4))) == [b"code"] * 4
    assert len(builds) == 1


def test_a_damaged_entry_is_built_again(folder):
    cache.remembered("a", "key", lambda: b"first")
    (entry,) = (path for path in folder.glob("*/a-*") if path.suffix != ".lock")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.remembered("a", "key", lambda: b"second") == b"second"


def test_a_cache_that_cannot_be_written_is_a_warning(folder):
    folder.write_text("a file is in the way")
    assert cache.remembered("a", "key", lambda: b"code") == b"code"
    assert "cannot be written" in open_device("cpu", 1).warnings[0]


def test_the_key_follows_what_a_kernel_imports_and_nothing_else(tmp_path):
    package = tmp_path / "motes"
    for layer in ("backend", "comm", "deck", "mesh", "particles"):
        shutil.copytree(ROOT / layer, package / layer)
    (package / "__init__.py").touch()

    def key_after_editing(name):
        with (package / name).open("a") as file:
            file.write("\n")
        imports = "from motes.backend.cache import source_digest; from motes.particles import plain"
        done = launch(sys.executable, "-c", f"{imports}; print(source_digest(plain.__file__))", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    before = key_after_editing("particles/far/tree.py")
    assert key_after_editing("particles/far/tree.py") == before
    assert key_after_editing("mesh/grid.py") != before  # which it imports only through others
