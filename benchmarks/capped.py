"""Runs a command and its workers under a memory cap, in a control group of their own. It needs root."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CAP_BYTES = 4_000_000_000
GROUPS = Path("/sys/fs/cgroup")


class Usage(NamedTuple):
    cpu: float
    wall: float
    peak_bytes: int  # Of all the processes together, without the files that the kernel caches and can drop.
    peak_after: str  # The last line that it had printed by then.


def run_capped(command):
    if (GROUPS / "memory").is_dir():
        own = next(line for line in Path("/proc/self/cgroup").read_text().splitlines() if ":memory:" in line)
        parent, limit, held = GROUPS / "memory" / own.rpartition(":/")[2], "memory.limit_in_bytes", "rss"
    else:
        parent, limit, held = GROUPS, "memory.max", "anon"
    (group := parent / f"crawlmill-benchmark-{os.getpid()}").mkdir()
    try:
        (group / limit).write_text(str(CAP_BYTES))
        with tempfile.TemporaryFile() as log:
            started, peak = time.monotonic(), (0, 0)
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                preexec_fn=lambda: (group / "cgroup.procs").write_text(str(os.getpid())),
            )
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                now = int(dict(map(str.split, (group / "memory.stat").read_text().splitlines()))[held])
                peak = max(peak, (now, os.fstat(log.fileno()).st_size))
                time.sleep(0.02)
            if ended[1]:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
            printed = os.pread(log.fileno(), peak[1], 0).decode().strip().rpartition("\n")[2]
        return Usage(ended[2].ru_utime + ended[2].ru_stime, time.monotonic() - started, peak[0], printed)
    finally:
        group.rmdir()
