"""Numbers and definitions mean what they do to the C compiler."""

import pytest

from harness import run, spawn

CASES = {
    "a sign before an argument's": ("#define NEG(x) -x", "NEG(-5)"),
    "a sign before a definition's": ("#define N -1", "5-N"),
    "the same, nested": ("#define N -1\n#define M N\n#define L 7-M", "L"),
    "a condition in hex": ("#if 0x1\n#define N 1\n#else\n#define N 2\n#endif", "N"),
    "a whole number with an exponent": ("", "1.25e2"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_value_is_the_c_compiler_s(name, tmp_path):
    head, value = CASES[name]
    show = f'printf("%d\\n", (int)({value}));'
    (tmp_path / "value.c").write_text(f"#include <stdio.h>\n{head}\nint main(void) {{ {show} }}")
    spawn(["cc", "-o", tmp_path / "value", tmp_path / "value.c"])
    output = run("-q", "-e", f"{head}\nbegin {{ {show} }}")
    assert output.stdout.split() == spawn([tmp_path / "value"]).stdout.split()


def test_an_exponent_keeps_the_fraction():
    output = run("-f", "json", "-d", "100ms", "-e", "check cpu: saturation < 1.25e1", status=None)
    assert output.of_type("check")[0]["limit"] == 1.25e1


def test_decimals_do_not_make_a_huge_number_fit():
    output = run("-e", "begin { print(1.000000000000000000e40); }", status=1)
    assert "does not fit in 64 bits" in output.stderr
