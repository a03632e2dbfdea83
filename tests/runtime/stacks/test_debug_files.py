"""Inlined functions and lines are those that llvm-symbolizer gives, wherever the DWARF is kept."""

import lzma
import random
import re
import shutil
from pathlib import Path

import pytest

from harness import Process, spawn
from harness.symbolizers import (as_lines, code_addresses, llvm_places, output_of, parse_places,
                                 symbolize_command, useq_places)

pytestmark = pytest.mark.unprivileged

SOURCES = Path(__file__).with_name("sources")
C_FILES = [SOURCES / "shop.c", SOURCES / "till.c"]
NOTHING = [("", "", 0)]


def build(folder, command, sources=C_FILES, name="shop"):
    output_of(*command.split(), "-O2", "-g", *sources, "-o", name, folder=folder)
    return folder / name


class Truth:
    """Taken before the debug information is moved."""

    def __init__(self, program, inlined="tax"):
        self.addresses = code_addresses(program)
        self.places = llvm_places(program, self.addresses)
        assert any(inlined in name for places in self.places for name, _, _ in places)

    def check(self, program):
        assert useq_places(program, self.addresses) == self.places


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build(tmp_path_factory.mktemp("original"), "gcc")


@pytest.fixture(scope="module")
def truth(original):
    return Truth(original)


@pytest.fixture
def program(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


@pytest.mark.parametrize("command", ["gcc -gdwarf-2 -no-pie", "gcc -gdwarf64", "gcc -flto"])
def test_c(tmp_path, command):
    program = build(tmp_path, command)
    Truth(program).check(program)


@pytest.mark.parametrize("command", ["g++", "clang++-19"])
def test_cxx(tmp_path, command):
    program = build(tmp_path, command, [SOURCES / "shop.cc"])
    Truth(program, "shop::Till<long>::add(long)").check(program)


def test_rust(tmp_path):
    output_of("rustc", "-O", "-g", SOURCES / "shop.rs", folder=tmp_path)
    Truth(tmp_path / "shop", "core::iter").check(tmp_path / "shop")


def test_a_list_of_ranges_that_lacks_some_units(tmp_path):
    other = build(tmp_path, "clang-19 -c", C_FILES[1:], "till.o")
    program = build(tmp_path, "gcc", [C_FILES[0], other])
    assert output_of("readelf", "--debug-dump=aranges", program).count("Offset into") == 1
    Truth(program).check(program)


def test_discarded_code_lends_no_lines(tmp_path, original):
    """A symbolizer can be misled here, so the truth is a build that never had the function."""
    flags = "gcc -ffunction-sections -Wl,--gc-sections"
    program = build(tmp_path, flags)
    clean = build(tmp_path, flags + " -DWITHOUT_UNUSED", name="clean")
    truth = Truth(clean)
    assert code_addresses(program) == truth.addresses
    unused_size = re.search(r" (\w+) T never_called", output_of("nm", "-S", original))
    assert int(unused_size[1], 16) > truth.addresses[-1]
    truth.check(program)


@pytest.mark.parametrize("kind, place", [("none", "shop"), ("zstd", "shop"), ("zlib", "shop.debug"),
                                         ("zlib-gnu", ".debug/shop.debug")])
def test_compressed_and_linked(tmp_path, program, truth, kind, place):
    (tmp_path / ".debug").mkdir()
    output_of("objcopy", f"--compress-debug-sections={kind}", program, tmp_path / place)
    if place != "shop":
        output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path / place}", program)
    truth.check(program)


@pytest.fixture(scope="module")
def libc():
    """Debian's has its DWARF compressed, in a file named after its build id."""
    path = Path(output_of("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    first, rest = re.search(r"Build ID: (..)(\w+)", output_of("readelf", "-n", path)).groups()
    debug = Path(f"/usr/lib/debug/.build-id/{first}/{rest}.debug")
    addresses = code_addresses(debug, 500)
    random.Random(1).shuffle(addresses)
    return path, debug, addresses


def test_debians_libc_in_any_order(libc):
    path, _, addresses = libc
    own, truth = useq_places(path, addresses), llvm_places(path, addresses)
    assert sum(len(places) > 1 for places in own) > len(own) / 10
    assert [(Path(places[0][1]).name, places[0][2]) for places in own] == [
        (Path(places[0][1]).name, places[0][2]) for places in truth]


def test_a_long_frame_of_zstd_in_any_order(libc, tmp_path):
    path, debug, addresses = libc
    output_of("objcopy", "--compress-debug-sections=zstd", debug, tmp_path / "libc.debug")
    output_of("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", path,
              tmp_path / "bare")
    output_of("objcopy", f"--add-gnu-debuglink={tmp_path / 'libc.debug'}", tmp_path / "bare")
    assert useq_places(tmp_path / "bare", addresses) == useq_places(path, addresses)


@pytest.mark.parametrize("command", ["gcc", "gcc -gdwarf-4", "clang-19"])
def test_split_dwarf(tmp_path, command):
    truth = Truth(build(tmp_path, command, name="whole"))
    built = tmp_path / "built"
    built.mkdir()
    program = build(built, command + " -gsplit-dwarf")
    assert len(list(built.glob("*.dwo"))) == 2
    truth.check(shutil.copy(program, tmp_path))

    moved = built.rename(tmp_path / "moved")
    truth.check(moved / "shop")

    if command != "gcc":  # neither packer reads GCC's DWARF 5
        packer = "dwp" if command.startswith("gcc") else "llvm-dwp-19"
        output_of(packer, *moved.glob("*.dwo"), "-o", tmp_path / "shop.dwp")
        truth.check(tmp_path / "shop")


def test_halves_from_another_build_are_not_taken(tmp_path, truth):
    program = build(tmp_path, "gcc -gsplit-dwarf")
    kept = shutil.copy(program, tmp_path / "kept")
    build(tmp_path, "gcc -gsplit-dwarf -Dtax=duty")
    assert useq_places(kept, truth.addresses) == [[("", *places[0][1:])] for places in truth.places]


@pytest.mark.parametrize("flags", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz(tmp_path, program, truth, flags):
    twin = shutil.copy(program, tmp_path / "twin")
    output_of("dwz", *flags, "-m", tmp_path / "common", program, twin)
    assert b"gross\0" not in program.read_bytes()
    truth.check(program)

    (tmp_path / "common").unlink()
    assert useq_places(program, truth.addresses) == [places[-1:] for places in truth.places]


def test_symbols_embedded_for_backtraces(tmp_path, program):
    address = re.search(r"^(\w+) T ring_up", output_of("nm", program), re.M)[1]
    output_of("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    output_of("objcopy", "--strip-debug", tmp_path / "mini")
    output_of("strip", program)
    packed = lzma.compress((tmp_path / "mini").read_bytes())
    packaged = tmp_path / "packaged"
    for contents, name in [(packed, "ring_up"), (packed[:-40], "")]:
        (tmp_path / "mini.xz").write_bytes(contents)
        output_of("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", program,
                  packaged)
        assert output_of(*symbolize_command(packaged), stdin=address) == f"{name}\t\t0\n\n"


def test_a_debug_file_that_is_cut_short_while_open(tmp_path, program, truth):
    debug = tmp_path / "shop.debug"
    known = [address for address, places in zip(truth.addresses, truth.places) if places != NOTHING]
    output_of("objcopy", "--only-keep-debug", program, debug)
    output_of("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    script = f'echo {known[0]:x}; read go; echo {known[-1]:x}'
    with Process(["sh", "-c", f'({script}) | "$@"', "sh", *symbolize_command(program)]) as process:
        process.wait_for("\n\n")
        debug.write_bytes(b"")
        output = process.finish(stdin="\n")
    assert [places != NOTHING for places in parse_places(output.stdout)] == [True, False]
    assert "lack inlined functions and lines: its debug information is damaged" in output.stderr


def test_dwarf_that_would_take_seconds_to_inflate_is_left_with_a_note(program):
    output_of("objcopy", "--compress-debug-sections", program)
    addresses = code_addresses(program)
    offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", output_of("readelf", "-SW", program))[1]
    with program.open("r+b") as file:
        file.seek(int(offset, 16) + 8)
        file.write((400 << 20).to_bytes(8, "little"))
        file.seek(0, 2)
        file.write(random.randbytes(10 << 20))  # or no file of this size is believed
    output = spawn(symbolize_command(program), stdin=as_lines(addresses))
    assert parse_places(output.stdout) == [NOTHING] * len(addresses) and "ring_up" in output.stdout
    assert output.stderr.count("objcopy --decompress-debug-sections") == 1
