"""A type that a script defines is laid out as the C compiler lays it out."""

import pytest
from harness import run, spawn

PACKED = "__attribute__((packed))"
TYPES = {
    "packed inside plain":
        f"struct p {{ int a, b; }} {PACKED}; struct q {{ char a; struct p z; }};",
    "packed bits in an array":
        f"struct p {{ int a:3, b:29; }} {PACKED}; struct q {{ char a; struct p z[2]; }};",
    "plain inside packed": f"struct p {{ int a; }}; struct q {{ char a; struct p z; }} {PACKED};",
    "bits that would straddle": "struct q { char a; _Bool b:1; long c:60; char z; };",
    "unnamed bits": "struct q { char a; int :3; char z; };",
    "unnamed bits of two words": "struct q { char a; unsigned char :0; unsigned int :3; char z; };",
    "unnamed bits inside": "struct p { char a[3]; int :8; }; struct q { char a; struct p z; };",
    "no bits": "struct q { char a; int :0; char z; };",
    "no bits, packed": f"struct q {{ char a; int :0; char z; }} {PACKED};",
    "packed enum": f"enum e {{ A, B = 255 }} {PACKED}; struct q {{ char a; enum e z; }};",
    "packed signed enum":
        f"enum e {{ A = -1, B = 128 }} {PACKED}; struct q {{ char a; enum e z; }};",
    "packed before the name": f"struct {PACKED} q {{ char a; int z; }};",
    "packed before the brace":
        f"typedef struct {PACKED} {{ char a; int b; }} p; struct q {{ char a; p z; }};",
    "enum packed before the name": f"enum {PACKED} e {{ A }}; struct q {{ char a; enum e z; }};",
    "no last semicolon": "struct q { char a; struct { int b } c; short z };",
    "aligned struct":
        "struct p { char a; } __attribute__((aligned(32))); struct q { char a; struct p z; };",
    "packed and aligned":
        "struct p { char a; int b; } __attribute__ ((__packed__, aligned(4)));"
        "struct q { char a; struct p z; };",
    "two attributes": f"struct q {{ char a; int z; }} {PACKED} __attribute__((aligned));",
    "aligned member": "struct q { char a; int z __attribute__((aligned(16), unused)); };",
    "aligned member of a packed struct":
        f"struct q {{ char a; long z __attribute__((aligned(2))); }} {PACKED};",
    "packed member": f"struct q {{ char a; int z {PACKED}; short b; }};",
    "function pointers":
        "typedef void (*handler)(int);"
        "struct q { char a; int *(*f)(int, void (*)(void)); handler z; };",
    "unsigned enum": "enum e { A = 0xffffffff }; struct q { char a; enum e z; };",
    "wide enum": "enum e { A = -1, B = 0x80000000 }; struct q { char a; enum e z; };",
}


@pytest.mark.parametrize("name", TYPES)
def test_a_layout_is_the_c_compiler_s(name, tmp_path):
    show = 'printf("%lu %lu\\n", sizeof(struct q), offsetof(struct q, z));'
    (tmp_path / "layout.c").write_text(
        f"#include <stddef.h>\n#include <stdio.h>\n{TYPES[name]} int main(void) {{ {show} }}")
    spawn(["cc", "-o", tmp_path / "layout", tmp_path / "layout.c"])
    output = run("-q", "-e", f"{TYPES[name]} begin {{ {show} }}")
    assert output.stdout.split() == spawn([tmp_path / "layout"]).stdout.split()


def test_packed_bit_fields_print_as_c_reads_them(tmp_path):
    """`wide` takes nine bytes, and `word` and `byte` each reach past their own type."""
    (tmp_path / "bits.c").write_text(f"""#include <stdio.h>
        struct {PACKED} q {{ unsigned char low: 6; unsigned char byte: 7; long wide: 61;
                            unsigned word: 31; unsigned long full: 64; }};
        __attribute__((noipa)) void f(struct q *p) {{
            printf("{{ .low = %d, .byte = %d, .wide = %ld, .word = %u, .full = %lu }} %ld\\n",
                   p->low, p->byte, (long)p->wide, p->word, (unsigned long)p->full, (long)p->wide);
        }}
        int main(void) {{
            f(&(struct q){{33, 101, -0xedcba9876543210, 0x7edcba98, 0xfedcba9876543211}});
        }}""")
    spawn(["cc", "-g", "-w", "-o", tmp_path / "bits", tmp_path / "bits.c"])
    run("-o", tmp_path / "out", "-e",
        f'uprobe:{tmp_path}/bits:f {{ print(*args.p); printf("%ld\\n", args.p.wide); }}',
        command=[str(tmp_path / "bits")])
    assert (tmp_path / "out").read_text().split() == spawn([tmp_path / "bits"]).stdout.split()
