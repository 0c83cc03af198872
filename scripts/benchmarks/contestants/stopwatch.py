"""Runs a command, and prints its output with its CPU time and peak memory.

It is a small process of its own, because a child's peak starts at its parent's size.
"""

import json
import resource
import subprocess
import sys

done = subprocess.run(sys.argv[1:], capture_output=True, text=True, check=False)
if done.returncode:
    sys.exit(done.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
whole = {"whole": used.ru_utime + used.ru_stime, "peak": used.ru_maxrss * 1024}
print(json.dumps(json.loads(done.stdout) | whole))
