"""Saved runs as they reach the reader: old, edited, cut off, foreign and damaged."""

import gzip
import json
import os
import pty
import random
import re
from pathlib import Path

import pytest

from harness import run, spawn
from harness.inputs.saved import result, write_run
from harness.places import CHECKOUT
from harness.process import run_as_nobody

pytestmark = pytest.mark.unprivileged

VERSION_1 = Path(__file__).with_name("version1.json")
SAVED = VERSION_1.read_bytes()
LINES = SAVED.splitlines(keepends=True)
TEXT = VERSION_1.with_suffix(".txt").read_text(errors="replace")
BARE_HEAT_MAP = CHECKOUT / "tests/fuzz/seeds/saved/heat-map-without-buckets.json"
FORMATS = ["text", "json", "csv", "prom", "svg", "html", "folded", "pprof", "trace", "junit"]

# Only the fields that a writer must give.
PLAINEST = """\
{"type":"run","format":1,"version":"0.1.0","host":"db1","kernel":"6.12.0","start":"2026-01-01T10:00:00Z","program":"…"}
{"type":"result","id":0,"query":"disk: hist(latency), count() as n by dev","start":"2026-01-01T10:00:00Z","seconds":5.0,"omitted":0,
 "units":{"hist(latency)":"ns"},
 "rows":[{"key":{"dev":"vda"},"values":{"n":200,"hist(latency)":{"count":200,"sum":9100000,"min":31000,"max":410000,
  "p50":42000,"p90":61000,"p99":250000,"p999":410000,"buckets":[{"min":31000,"max":31499,"count":3}]}}}]}
{"type":"event","query":"…","time":"2026-01-01T10:00:01.000123Z","values":{"comm":"dd","latency":12000000}}
{"type":"use","seconds":1.0,"rows":[{"resource":"disk","instance":"vda","utilization":0.97,"saturation":11.2,"errors":0,"verdict":"saturated"}],
 "lead":{"resource":"disk","instance":"vda","next":"useq -e '…'"}}
{"type":"check","query":"…","key":{"dev":"vda"},"status":"fail","value":31000000,"limit":20000000}
{"type":"finding","cause":"disk-saturation","pid":812,"comm":"backup","summary":"…","evidence":[]}
{"type":"end","seconds":5.0,"lost":{"events":0,"keys":0,"stacks":0,"probes":0,"unpaired":0}}
"""  # noqa: E501


@pytest.fixture
def report(tmp_path):
    def read(contents, *flags, **options):
        (tmp_path / "run.json").write_bytes(contents)
        return run("report", tmp_path / "run.json", *flags, env={"TZ": "UTC"}, **options)
    return read


def shown(output):
    return output.stdout.encode(errors="surrogateescape").decode(errors="replace")


def assert_holds(later, earlier):
    if isinstance(earlier, dict):
        for name, value in earlier.items():
            assert_holds(later[name], value)
    elif isinstance(earlier, list):
        assert len(later) == len(earlier)
        for pair in zip(later, earlier):
            assert_holds(*pair)
    else:
        assert later == earlier


def test_version_1_opens_whole(report, tmp_path):
    assert shown(report(SAVED, "--save", tmp_path / "again.json")) == TEXT
    again = (tmp_path / "again.json").read_bytes().splitlines()
    assert_holds([json.loads(line) for line in again], [json.loads(line) for line in LINES])
    assert {json.loads(line)["type"] for line in LINES} == {
        "run", "result", "event", "use", "check", "finding", "sheet", "map", "hist", "stats",
        "value", "printf", "time", "cat", "join", "syscall", "errorf", "warnf", "end"}


@pytest.mark.skipif(os.geteuid() != 0, reason="this user has no privilege to give up")
def test_reading_needs_no_privilege():
    assert run_as_nobody("report", "-", "-f", "json", stdin=PLAINEST).results


def test_the_plainest_file_is_read(report):
    text = " ".join(report(PLAINEST.encode()).stdout.split())
    for words in ["dev = vda, n = 200", "[16us, 32us) 3", "p50 42us p90 61us p99 250us",
                  "10:00:01.000123 dd 12000000", "97%", "lead: disk vda", "FAIL dev = vda",
                  "disk-saturation"]:
        assert words in text


def with_news(line):
    return json.dumps({**json.loads(line), "later": {"a": [1]}}).encode() + b'\n{"type":"later"}\n'


@pytest.mark.parametrize("contents", [
    b"\xef\xbb\xbf" + SAVED.replace(b"\n", b"\r\n"), SAVED.rstrip(), b"\n" + SAVED + b"\n\0\0\0",
    b"".join(map(with_news, LINES))], ids=["windows", "no newline", "padded", "later fields"])
def test_other_forms_read_the_same(report, contents):
    assert shown(report(contents)) == TEXT


@pytest.mark.parametrize("flags", ["-c", "-S"])
def test_a_trip_through_jq_changes_only_what_a_double_cannot_hold(report, flags):
    def rounded(text):
        return [re.sub(r"(\d{14})\d{2,}([nu]s)?", r"\1...", line).split()
                for line in text.splitlines()]
    after_jq = spawn(["jq", flags, ".", VERSION_1]).stdout.encode()
    assert rounded(shown(report(after_jq))) == rounded(TEXT)


def test_a_misspelt_type_is_not_passed_over_in_silence(report):
    assert '"Result"' in report(SAVED.replace(b'"result"', b'"Result"')).stderr


def test_an_unknown_measure_keeps_its_number(report):
    later = SAVED.replace(b'"measure":"avg"', b'"measure":"mode"')
    assert later != SAVED and shown(report(later)) == TEXT


@pytest.mark.parametrize("kept", [1, 12, 40, -3])
@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_a_last_line_that_is_cut_off_is_told(report, kept, ending):
    output = report(b"".join(LINES[:-1]) + LINES[-1][:kept] + ending)
    assert shown(output) == TEXT
    assert f"line {len(LINES)}: the last line is cut off" in output.stderr
    assert "no end" in output.stderr


@pytest.mark.parametrize("contents, words", [
    (SAVED.replace(b'"format":1', b'"format":2'), "is in format 2"),
    (b"", "it is empty"),
    (b"\x7fELF\2\1", "not a saved useq run"),
    (b'{"name": "a package"}', "not a saved useq run"),
    (gzip.compress(SAVED), "compressed"),
    (SAVED.decode().encode("utf-16"), "UTF-16"),
    (b"[" + b",".join(LINES) + b"]", "an array"),
    (b'{"type": "map", "data": {"@": 1}}', "use --save"),
    (LINES[0] + b"nonsense\n" + LINES[-1], "line 2: not JSON"),
    (LINES[0] + LINES[-1][:12] + b"\n" + LINES[-1], "line 2: it is cut off"),
    (LINES[0] + b'{"type":"end","seconds":"soon"}', 'line 2: "seconds" should be a number'),
    (LINES[0] + b'{"type":"end","seconds":1,"lost":{"keys":-1}}',
     '"keys" should be a whole number'),
    (LINES[0] + b'{"a":' * 5000, "line 2: its brackets"),
    (LINES[0] + rb'{"type":"printf","data":"\ud800"}', "line 2: the escape at column 26 is half"),
    (LINES[0] + rb'{"type":"printf","data":"\uD800\u0041"}', "half of a character"),
    (SAVED + LINES[-1], "after the end"),
    (BARE_HEAT_MAP.read_bytes(), 'should have "buckets"'),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_read_is_refused_by_name(report, contents, words):
    stderr = report(contents, status=1).stderr
    assert "run.json" in stderr and words in stderr


def test_a_character_in_two_escapes_is_read(tmp_path):
    words = "\U0001f600 \\ud800"
    path = write_run(tmp_path / "run.json", {"type": "printf", "data": words})
    assert run("report", path).stdout == words


def test_escape_codes_in_a_file_do_not_reach_a_terminal(tmp_path):
    code = "\x1b]0;owned\x07\x9b2J"
    path = write_run(tmp_path / "run.json", {"type": "printf", "data": f"a\t{code}\n"},
                     result(f"disk: count() by {code}", [({code: code}, {"count()": 1})]))
    master, terminal = pty.openpty()
    run("report", path, stdout=terminal, env={"NO_COLOR": "1", "LANG": "C.UTF-8"})
    printed = os.read(master, 4096).decode()
    os.close(master)
    os.close(terminal)
    assert printed.startswith("a\t\\x1b]0;owned") and not set(printed) & set("\x1b\x07\x9b")


def spoil(node, dice):
    """Changes one value, somewhere."""
    place = dice.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[place], (dict, list)) and node[place] and dice.random() < 0.85:
        spoil(node[place], dice)
    elif dice.random() < 0.2:
        del node[place]
    else:
        node[place] = dice.choice([None, 0, 1, -1, 2 ** 63, 2 ** 64 - 1, -2 ** 127, 1e300, 0.5, "",
                                   "linear", "heatmap", "hist", [], {}, [[]], True])


def test_no_wrong_value_makes_a_command_crash(tmp_path):
    first, end = map(int, os.environ.get("USEQ_SEEDS", "0:30").split(":"))
    path = tmp_path / "run.json"
    for seed in range(first, end):
        dice, lines = random.Random(seed), [json.loads(line) for line in LINES]
        spoil(dice.choice([line for line in lines if "rows" in line or "exact" in line]), dice)
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        command = [("report", path), ("merge", path, VERSION_1),
                   ("diff", VERSION_1, path)][seed % 3]
        assert run(*command, "-f", dice.choice(FORMATS), status=None).status <= 3
