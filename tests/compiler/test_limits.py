"""Past each limit in docs/reference/limits.md, the refusal is quick, small and clear."""

import pytest
from harness import query, run
from harness.blocks import maps, values
from harness.places import BUILD

MANY = 100_000
# AddressSanitizer reserves terabytes of addresses.
IS_SANITIZED = "USEQ_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
BOUNDS = "ulimit -t 60" if IS_SANITIZED else "ulimit -t 10; ulimit -v 1000000"
BOUNDED = ["sh", "-c", f'{BOUNDS}; exec timeout 100 "$@"', "sh"]


def ladder(rung, count):
    """Each line speaks of its own number as NEW, and of the one before as OLD."""
    return "".join(rung.replace("NEW", str(i + 1)).replace("OLD", str(i)) + "\n"
                   for i in range(count))


NESTING = "nests more than 1000 deep"
PARTS = "over 1000000 parts"
EXPANSION = "expand to more than 32 MiB"
PROGRAMS = {
    "size": ("//" + " " * (16 << 20), "a script may have 16 MiB"),
    "brackets": (f"begin {{ print({'(' * MANY}1{')' * MANY}) }}", NESTING),
    "open-brackets": ("begin { print(" + "(" * MANY, NESTING),
    "braces": ("begin " + "{" * MANY + "}" * MANY, NESTING),
    "operators": (f"begin {{ print(1{'+1' * MANY}) }}", NESTING),
    "else-if": (f"begin {{ if (1) {{}} {'else if (1) {}' * MANY} }}", NESTING),
    "pointers": (f"begin {{ print((int{'*' * MANY})0) }}", "nests more than 64 deep"),
    "arrays": (f"struct s {{ int a{'[1]' * MANY}; }} begin {{}}", "nests more than 64 deep"),
    "structs": ("struct s0 { int a; }" + ladder("struct sNEW { struct sOLD a; }", 5000),
                "nests more than 64 deep"),
    "members": ("union u0 { int a; }" + ladder("union uNEW { union uOLD a; union uOLD b; }", 60),
                "over 32768 members"),
    "tuples": (f"begin {{ $t0 = 1; {ladder('$tNEW = (a = $tOLD);', 5000)} }}",
               "tuples nest more than 32 deep"),
    "value": (f"begin {{ $t0 = 1; {ladder('$tNEW = ($tOLD, $tOLD);', 30)} }}",
              "larger than 65536 bytes"),
    "macros": ("macro m0() { 1 }" + ladder("macro mNEW() { mOLD() + mOLD() }", 40)
               + "begin { print(m40()) }", PARTS),
    "macro-depth": ("macro m0() { 1 }" + ladder("macro mNEW() { mOLD() }", 2000)
                    + "begin { print(m2000()) }", "nests more than 2000 deep"),
    "macro-cycle": ("macro a() { b() } macro b() { a() } begin { a() }", "cannot use itself"),
    "unroll": (f"begin {{ {'unroll(100) {' * 5} @++; {'}' * 5} }}", PARTS),
    "sources": ("source s0 { begin { emit(); } }"
                + ladder("source sNEW { sOLD { emit(); emit(); emit(); } }", 28) + "s28: count()",
                PARTS),
    "source-depth": ("source s0 { begin { emit(); } }"
                     + ladder("source sNEW { sOLD { emit(); } }", 40) + "s40: count()",
                     "more than 32 deep"),
    "defines": ("#define D0 1\n" + ladder("#define DNEW DOLD+DOLD", 50) + "begin { print(D50) }",
                EXPANSION),
    "empty-defines": ("#define D0()\n" + ladder("#define DNEW() DOLD()DOLD()", 50) + "D50()",
                      EXPANSION),
    "open-defines": ("#define F(x) x\nbegin { " + "F(" * MANY, "never closed"),
    "define-depth": (ladder("#define DNEW DOLD", 100) + "D100", "nest more than 64 deep"),
    "header-cycle": ('#include "big.useq"\n' * 2, "headers nest more than 32 deep"),
    "probes": ("tracepoint:*:* {}\n" * 1000, "at most 65535 probes"),
    "long-block": (f"begin {{ {'@ = hist(nsecs);' * 4000} }}", "over 250000 operations"),
    "long-jump": (f"interval:s:1 {{ {ladder('@[NEW] = nsecs;', 2000)} }}", "than 32767 instr"),
    "errors": (f"begin {{ {ladder('$vNEW = 1; print($wNEW);', 20_000)} }}", "is read before"),
    "missing-functions": (ladder("fentry:vfs_readNEW {}", 5000), "no function `vfs_read1`"),
    "missing-symbols": (ladder("uprobe:libc:mallocNEW {}", 3000), "no function `malloc1`"),
    "missing-tracepoints": (ladder("rawtracepoint:sched_switchNEW {}", 20_000),
                            "no tracepoint `sched_switch1`"),
    "map-memory": ("config = { max_strlen = 16384 } let @m = hash(16000000);"
                   "begin { @m[str(0)] = str(0); }", "a quarter of this machine's memory"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_too_much_is_refused(name, tmp_path):
    program, words = PROGRAMS[name]
    (tmp_path / "big.useq").write_text(program)
    output = run("--dry-run", tmp_path / "big.useq", under=BOUNDED, status=1)
    assert words in output.errors[0].text
    assert len(output.stderr) < 20_000


def test_the_deepest_nesting_that_is_allowed_runs():
    assert run("-q", "-e", f"begin {{ $x = 1; print($x{' + $x' * 990}) }}").stdout == "991\n"


def test_a_long_block_of_arithmetic_is_quick_and_right():
    count, value = 1500, 1
    for i in range(count):
        value = (value * 3 + i + 1) % 2**64
    program = ("begin { $one = (uint64)(nsecs > 0); $x = $one;"
               f"{ladder('$x = $x * 3 + OLD + $one;', count)} print($x) }}")
    assert run("-q", "-", stdin=program, under=BOUNDED).stdout == f"{value}\n"


def test_a_long_block_keeps_each_of_its_variables_apart():
    count = 150
    rung = ('$vNEW = $vOLD + $one; if ($vNEW % 3 == 0 && $s != "other") { $vNEW += 2; }'
            '@[$vNEW % 4] += $vOLD > 9 ? $vNEW : 1; $total += strlen($s) + $v0;')
    program = ('begin { $one = (uint64)(nsecs > 0); $v0 = $one; $total = 0;'
               f'$s = $one ? "four" : "other"; {ladder(rung, count)} print($total) }}')
    old, sums = 1, [0] * 4
    for _ in range(count):
        new = old + 3 if (old + 1) % 3 == 0 else old + 1
        sums[new % 4] += new if old > 9 else 1
        old = new
    output = query(program, under=BOUNDED)
    assert values(output) == [5 * count]
    assert maps(output)["@"] == {str(key): total for key, total in enumerate(sums)}


def test_headers_that_multiply_are_refused(tmp_path):
    for i in range(30):
        (tmp_path / f"{i}.h").write_text(f'#include "{i + 1}.h"\n' * 2)
    (tmp_path / "30.h").touch()
    assert EXPANSION in run(tmp_path / "0.h", under=BOUNDED, status=1).errors[0].text


def write_imports(folder, count, last):
    for i in range(count):
        (folder / f"{i}.useq").write_text(f'import "{i + 1}.useq";\n' * 2)
    (folder / f"{count}.useq").write_text(last)
    return folder / "0.useq"


def test_imports_have_a_depth(tmp_path):
    assert run("-q", write_imports(tmp_path, 64, "begin { print(1) }")).stdout == "1\n"
    output = run(write_imports(tmp_path, 65, "begin { print(1) }"), under=BOUNDED, status=1)
    assert "imports nest more than 64 deep" in output.errors[0].text


def test_a_cycle_of_imports_reads_each_file_once(tmp_path):
    script = write_imports(tmp_path, 3, 'import "0.useq"; begin { print(1) }')
    assert run("-q", script, under=BOUNDED).stdout == "1\n"
