"""A program's unwind table is its owner's work, and may be made to do harm."""

import re
from pathlib import Path

import pytest
from harness import spawn, start
from harness.inputs.samples import SEEK

# Has a frame pointer, so the stack is whole even where the table is of no use.
SOURCE = r"""
#include <unistd.h>
__attribute__((noinline)) void hostile(void) {
    __asm__ volatile("%s");
    lseek(987, 0, %d);
    __asm__ volatile("");
}
int main(void) { hostile(); return 0; }
"""
GROUP = 19283
UNDEFINE_REGISTER_100_MILLION = ".cfi_escape 0x07, 0x80, 0xc2, 0xd7, 0x2f"
UNDEFINE_REGISTER_MILLION = ".cfi_escape 0x07, 0xc0, 0x84, 0x3d"
TABLES = {
    "a huge register": UNDEFINE_REGISTER_100_MILLION,
    "many large states": f"{UNDEFINE_REGISTER_MILLION}; .rept 200; .cfi_escape 0x0a; .endr",
    "many slow rows": f"{UNDEFINE_REGISTER_MILLION}; "
                      ".rept 8000; nop; .cfi_escape 0x0a, 0x0b; .endr",
}


@pytest.mark.parametrize("table", TABLES)
def test_an_unwind_table_cannot_take_much_memory_or_time(table, tmp_path):
    (tmp_path / "hostile.c").write_text(SOURCE % (TABLES[table], GROUP))
    spawn(["cc", "-O0", "-o", tmp_path / "hostile", tmp_path / "hostile.c"])
    program = f"{SEEK}: trace(ustack) where args.whence == {GROUP}"
    with start(program, under=["prlimit", "--cpu=20"]) as tracer:
        spawn([tmp_path / "hostile"])
        tracer.wait_for("hostile\"")
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{tracer.pid}/status").read_text())
        [event] = tracer.stop().events
    assert event["ustack"][-3:-1] == ["main", "hostile"]
    assert int(peak[1]) < 1400 << 10  # KiB; the huge register alone would take 1,525 MiB
