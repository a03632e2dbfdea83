"""Binaries and debug files belong to other people, who may have made them to do harm."""

import os
import re
import shutil
import struct

import pytest
from harness import run, spawn, workload

TERABYTE = 1 << 40
BOUNDED = ["prlimit", "--cpu=10"]
SECTION_HEADERS_AT, SECTION_COUNT_AT, HEADER_SIZE, OFFSET_AT, SIZE_AT = 40, 60, 64, 24, 32


@pytest.fixture
def program(tmp_path):
    yield shutil.copy(*workload("parcels"), tmp_path)
    shutil.rmtree(tmp_path)  # whatever copies /tmp would not thank us for a terabyte


def patch(path, offset, form, value):
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), struct.pack(form, value), offset)


def word_at(path, offset):
    with open(path, "rb") as file:
        return struct.unpack("Q", os.pread(file.fileno(), 8, offset))[0]


def header_of(path, section):
    index = re.search(rf"\[ *(\d+)\] {section} ", spawn(["readelf", "-SW", path]).stdout)[1]
    return word_at(path, SECTION_HEADERS_AT) + int(index) * HEADER_SIZE


def refusal(program):
    return run("-e", f"uprobe:{program}:main {{}}", under=BOUNDED, status=1).errors[0].text


def listing(program):
    return run("list", "-v", f"uprobe:{program}:*", under=BOUNDED)


@pytest.mark.parametrize("section", [".symtab", ".debug_info", ".eh_frame"])
def test_a_sparse_file_cannot_claim_a_huge_section(program, section):
    patch(program, header_of(program, section) + SIZE_AT, "Q", 24 << 30)
    os.truncate(program, TERABYTE)
    assert "is damaged" in refusal(program)


def test_a_sparse_file_cannot_claim_a_billion_sections(program):
    patch(program, word_at(program, SECTION_HEADERS_AT) + SIZE_AT, "Q", 1 << 30)
    patch(program, SECTION_COUNT_AT, "H", 0)
    os.truncate(program, TERABYTE)
    assert "is damaged" in refusal(program)


def test_a_name_cannot_run_off_its_section(program):
    header = header_of(program, ".debug_str")
    size = word_at(program, header + SIZE_AT)
    patch(program, word_at(program, header + OFFSET_AT), f"{size}s", b"x" * size)
    names = re.findall("x{100,}.*", listing(program).stdout)
    assert names and all(re.fullmatch(r"[x *]+", name) for name in names)


@pytest.mark.parametrize("replacement", ["mkfifo d", "ln -s /dev/zero d", "ln -s d d", "mkdir d",
                                         "head -c 500 true > d", "cp true d; truncate -s 1T d"])
def test_a_false_debug_file_is_passed_over(program, replacement, tmp_path):
    spawn(["sh", "-ec", f"""
        objcopy --remove-section .note.gnu.build-id {program}
        objcopy --only-keep-debug {program} d
        objcopy --strip-debug --add-gnu-debuglink=d {program}
        mv d true
        {replacement}"""], cwd=tmp_path)
    output = listing(program)
    assert f"{program}:main" in output.stdout and "argc" not in output.stdout
