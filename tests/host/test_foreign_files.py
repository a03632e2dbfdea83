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
SEGMENTS_AT, SEGMENT_SIZE, FLAGS_AT, SEGMENT_OFFSET_AT, READ_AND_WRITE = 32, 56, 4, 8, 6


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


@pytest.mark.parametrize("style, section, size_at, form", [
    ("zlib", ".debug_info", 8, "Q"), ("zlib-gnu", ".zdebug_info", 4, ">Q")])
def test_a_compressed_section_cannot_claim_a_huge_size(program, style, section, size_at, form):
    spawn(["objcopy", f"--compress-debug-sections={style}", program])
    assert "priority" in listing(program).stdout
    patch(program, word_at(program, header_of(program, section) + OFFSET_AT) + size_at, form,
          24 << 30)
    assert "is damaged" in refusal(program)


@pytest.mark.parametrize("replacement", ["mkfifo parcels", "ln -s /dev/zero parcels"])
def test_what_stands_in_a_program_s_place_is_not_opened(replacement, tmp_path):
    spawn(["sh", "-c", replacement], cwd=tmp_path)
    assert "is not a regular file" in refusal(tmp_path / "parcels")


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
    assert f"{program}:main" in output.stdout and "priority" not in output.stdout


def test_a_semaphore_on_a_page_that_is_mapped_twice_is_warned_of(tmp_path):
    program = shutil.copy(*workload("guarded"), tmp_path)
    script = f"usdt:{program}:app:costly {{}}"
    assert not run("--dry-run", "-e", script).diagnostics
    # As lld and mold lay a program out, an earlier writable segment covers the same page.
    types = re.findall(r"^  (\w+) +0x", spawn(["readelf", "-lW", program]).stdout, re.M)
    segment = word_at(program, SEGMENTS_AT) + types.index("LOAD") * SEGMENT_SIZE
    patch(program, segment + FLAGS_AT, "I", READ_AND_WRITE)
    patch(program, segment + SEGMENT_OFFSET_AT, "Q",
          word_at(program, header_of(program, ".probes") + OFFSET_AT))
    assert "wrong copy of its semaphore" in run("--dry-run", "-e", script).stderr


def test_a_rust_name_cannot_claim_endless_lifetimes(program):
    endless, ordinary = "_RNvC1a1bINvC1a1cFGzzzzzzzzzz_EuE", "_RNvCs4FGk2p9Xq1z_5crate7DGet_it"
    spawn(["objcopy", f"--add-symbol={endless}=.text:1,function",
           f"--add-symbol={ordinary}=.text:2,function", program])
    assert endless in listing(program).stdout
    assert ordinary in run("list", f'uprobe:{program}:"crate::DGet_it"').stdout
