"""Actions that change the system. They run only in the guests."""

from pathlib import Path

import pytest
from harness import run
from harness.blocks import S, lines, trace
from harness.calls import SYS


@pytest.mark.guest("6.1")
def test_system_passes_traced_text_as_data(tmp_path):
    made = tmp_path / "made"
    texts = [f"; touch {made}", f"$(touch {made})", f"`touch {made}`", f"'; touch {made}; '",
             f'"; touch {made}; "', "two  spaces * $HOME %s"]
    commands = ["%s", "'%s'", r'\"%s\"', r'\"$(printf %%s %s)\"']
    calls = "".join(rf'''system("printf '<%%s>\\n' {form}", str(arg0)); ''' for form in commands)
    output = trace(f"{S} {{ {calls}}}", "probed", *(f"s={text}" for text in texts),
                   flags=("--unsafe",))

    assert lines(output.stdout) == [f"<{text}>" for text in texts for _ in commands]
    assert not made.exists()


@pytest.mark.guest
def test_signal_reaches_the_traced_process():
    output = run("--unsafe", "-e",
                 'tracepoint:syscalls:sys_enter_chdir /pid == cpid/ { signal("USR1"); }',
                 command=["sh", "-c", "trap 'echo caught' USR1; cd /; echo done"])
    assert lines(output.stdout) == ["caught", "done"]


@pytest.mark.guest
def test_override_fails_a_call_or_is_refused_by_a_kernel_built_without_it():
    can_override = " bpf_override_return\n" in Path("/proc/kallsyms").read_text()
    output = run("--unsafe", "-e", f"kprobe:{SYS}chdir /pid == cpid/ {{ override(-EACCES); }}",
                 command=["sh", "-c", "cd / || echo refused"], status=0 if can_override else 1)
    if can_override:
        assert lines(output.stdout) == ["refused"]
    else:
        [error] = output.errors
        assert "override" in error.text and "bug in useq" not in error.text
