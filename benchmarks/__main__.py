"""Prints every current figure: `python -m benchmarks TRACES_DIR`. It takes about 20 minutes."""

import subprocess
import sys

BENCHMARKS = (
    "cost",
    "attention",
    "media",
    "documents",
    "errand",
    "catchup",
    "startup",
    "speed",
    "scale",
    "archive",
    "erasure",
    "search",
    "safeguards",
    "phone",
    "panel",
    "shell",
)

if len(sys.argv) != 2:
    sys.exit(__doc__)
failed = []
for name in BENCHMARKS:
    print(f"\n## {name}", flush=True)
    failed += [name] if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", sys.argv[1]]).returncode else []
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
