"""Prints every current figure: `python -m benchmarks [TRACES_DIR]`. It takes about 40 minutes.

Without traces it runs only those that need none.
"""

import subprocess
import sys

from benchmarks.traces import WHERE

WITHOUT_TRACES = ("cost", "documents", "startup", "panel")
WITH_TRACES = ("attention", "media", "errand", "catchup", "speed", "scale", "archive", "erasure", "search", "shell")

traces = sys.argv[1:]
if not traces:
    print(f"Left out, for want of traces: {', '.join(WITH_TRACES)}. {WHERE}")
failed = []
for name in WITHOUT_TRACES + (WITH_TRACES if traces else ()):
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *traces]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
