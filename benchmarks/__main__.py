"""Every timing, one after another, each in a fresh process. The quality studies take far longer and run singly."""

import subprocess
import sys

TIMINGS = ("kernel", "step", "adapters", "loading", "predict", "upscale", "search_speed", "commands")

for name in TIMINGS:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
