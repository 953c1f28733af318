"""What one build folder takes from the digests that others have taken."""

import hashlib
import os
import time
from pathlib import Path

import pytest

from orchestrator.tracking import inputs
from orchestrator.tracking.saved_digests import load_prober


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (path := tmp_path / "compiler").write_bytes(b"a" * 2**20)
    time.sleep(0.05)  # a file that has just been written is not remembered
    return path


def is_right_in_a_new_folder(path):
    return load_prober(str(path.with_name("new"))).file(str(path)) == hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def test_a_large_file_is_read_once_for_all_folders_and_again_after_any_change(compiler, monkeypatch):
    reads, hash_file = [], inputs._hash_file
    monkeypatch.setattr(inputs, "_hash_file", lambda path: reads.append(path) or hash_file(path))
    assert is_right_in_a_new_folder(compiler) and is_right_in_a_new_folder(compiler)
    assert len(reads) == 1
    before = compiler.stat()
    compiler.write_bytes(b"b" * 2**20)
    os.utime(compiler, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert is_right_in_a_new_folder(compiler)


def test_a_cache_folder_that_is_damaged_or_cannot_be_written_changes_no_answer(compiler, monkeypatch):
    assert is_right_in_a_new_folder(compiler)
    (saved,) = Path(os.environ["XDG_CACHE_HOME"]).glob("orchestrator/*/*")
    saved.write_bytes(saved.read_bytes()[:-3] + b"xyz")
    assert is_right_in_a_new_folder(compiler)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert is_right_in_a_new_folder(compiler)


@pytest.fixture
def library(tmp_path):
    """An installed library of 65 MiB. Its RECORD has a hash that shows when it is believed."""
    (path := tmp_path / "site-packages/big/libbig.so").parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.truncate(65 << 20)
    (record := tmp_path / "site-packages/big-1.dist-info/RECORD").parent.mkdir()
    record.write_text(f"big/libbig.so,sha256={'_' * 42}8,{65 << 20}\r\n")
    time.sleep(0.05)
    return path


def test_a_huge_library_has_the_hash_of_its_record_until_any_byte_of_it_changes(library):
    assert inputs.Prober({}).file(str(library)) == "f" * 32
    installed = library.stat()
    with library.open("r+b") as file:
        file.seek(30 << 20)
        file.write(b"patched")
    os.utime(library, ns=(installed.st_atime_ns, installed.st_mtime_ns))
    assert inputs.Prober({}).file(str(library)) == hashlib.sha256(library.read_bytes()).hexdigest()[:32]


def test_a_huge_library_that_was_changed_before_its_environment_was_copied_is_read(library):
    os.utime(library)
    library.parents[1].joinpath("big-1.dist-info/RECORD").chmod(0o600)  # a copy leaves no order among the ctimes
    assert inputs.Prober({}).file(str(library)) == hashlib.sha256(library.read_bytes()).hexdigest()[:32]
