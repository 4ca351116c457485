import errno
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gofish_env import GoFishError
from gofish_env.io.files import replacing, write_atomically, write_together

OLD = {"a.csv": "old", "b.json": "old", "c.png": "old"}
NEW = dict.fromkeys(OLD, "new")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode, tmp_path):
    path = tmp_path / "games.jsonl"
    path.touch()
    path.chmod(mode)
    with replacing(path) as scratch:
        assert not stat.S_IMODE(scratch.stat().st_mode) & ~mode
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_atomically(tmp_path / "ours", "")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_read_only_file_is_refused(tmp_path):
    write_together(tmp_path, OLD)
    (tmp_path / "b.json").chmod(0o444)
    with pytest.raises(GoFishError, match=r"b\.json: it is read-only"):
        write_together(tmp_path, NEW)
    assert contents(tmp_path) == OLD


def test_a_disk_that_fills_in_a_report_leaves_all_the_old_files(tmp_path, monkeypatch):
    write_together(tmp_path, OLD)
    write = Path.write_bytes

    def until_full(path, data):
        if path.suffix == ".png":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(GoFishError, match=r"c\.png: No space.*files are as they were"):
        write_together(tmp_path, NEW)
    assert contents(tmp_path) == OLD


def test_a_report_that_is_replaced_in_part_names_its_stale_files(tmp_path, monkeypatch):
    write_together(tmp_path, OLD)
    replace = Path.replace

    def unless_held(path, target):
        if target.name == "b.json":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        replace(path, target)

    monkeypatch.setattr(Path, "replace", unless_held)
    with pytest.raises(GoFishError, match=r"Stale or missing: a\.csv, b\.json\. "):
        write_together(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {"c.png": "new"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_write_leaves_the_old_file(ending, tmp_path):
    write_together(tmp_path, OLD)
    program = (
        "import signal, sys, gofish_env.io.files as files\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with files.replacing(sys.argv[1]) as scratch:\n"
        f"    scratch.write_text('new'), signal.raise_signal({ending})"
    )
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "a.csv"], check=False)
    left = contents(tmp_path)
    assert ended.returncode == -ending
    assert {name: left[name] for name in left if not name.startswith(".")} == OLD
    assert ending == signal.SIGTERM or left == OLD
