"""Numbers and definitions mean what they do to the C compiler."""

from fractions import Fraction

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


@pytest.mark.parametrize("condition", [
    "if 1)||0", "if (1", "if defined(A", "if defined(A))", "if defined()", "if defined",
    "if defined((A))", "if 1x", "if 08", "if 1 1", "if 1 ||", "if", "ifdef", "ifndef 1",
    "if 0\n#else\n#else", "if 0\n#else\n#elif 1", "if (1 || 0) && 0", "if 1 || 0 && 0",
    "if !(defined(A) && defined B)", "if (defined A)", "if !!defined ( A )", "if 0L", "if 0x10u"])
def test_a_condition_is_the_c_preprocessor_s(condition):
    text = f"#define A\n#define N 0\n#{condition}\n#undef N\n#define N 1\n#endif\n"
    truth = spawn(["cc", "-E", "-P", "-"], stdin=text + "N\n", status=None)
    output = run("-q", "-e", text + "begin { print(N); }", status=truth.status)
    assert truth.status or output.stdout.split() == truth.stdout.split()


@pytest.mark.parametrize("literal", ["0.5ns", "1.5ns", "1.0005us", "1.25e1ns", "0.5B", "1500.5B",
                                     "1.0001kB", "0.0001KiB"])
def test_a_part_of_a_nanosecond_or_a_byte_is_refused(literal):
    output = run("-e", f"begin {{ print({literal}); }}", status=1)
    assert "is not a whole number of" in output.stderr


def test_a_param_takes_no_part_of_a_nanosecond():
    output = run("-", "--limit", "0.5ns", stdin="param limit = 1ms\nbegin { print(limit); }",
                 status=1)
    assert "whole number of nanoseconds" in output.stderr


@pytest.mark.parametrize("digits, unit, scale", [
    ("1.0", "ns", 1), ("1.001", "us", 1000), ("0.5", "KiB", 1024), ("1.2", "KiB", 1024),
    ("0.1", "GiB", 2 ** 30)])
def test_decimals_with_a_unit_give_the_nearest_whole_number(digits, unit, scale):
    output = run("-q", "-e", f'begin {{ printf("%d", {digits}{unit}); }}')
    assert int(output.stdout) == round(Fraction(digits) * scale)
