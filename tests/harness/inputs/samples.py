"""Subjects that turn the `seek` workload's arguments into events with known values."""

# `seek 7 2:9` gives args.offset 7 and 9, which is signed, and args.whence 0 and 2.
SEEK = "tracepoint:syscalls:sys_enter_lseek"

# The same values as a source whose fields have units.
SAMPLE_SOURCE = f"""
source sample {{
  field latency: duration;
  field bytes: size;
  field group: int;
  {SEEK} {{ emit(latency = args.offset, bytes = args.offset, group = args.whence); }}
}}
"""
