"""Run pytest once on each core: ``python in_parallel.py ARGUMENT...``.

A machine with a GPU may have no pytest-xdist, and no network to get it from.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

NOTHING_SELECTED = 5  # pytest's status, which is no failure for one share among several.


def run_share(own, count, arguments):
    settings = {"ADCOMPILER_TEST_SHARE": f"{own}/{count}", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    print(run.stdout + run.stderr, end="", flush=True)
    return run.returncode


def main(arguments):
    count = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(count) as pool:
        statuses = set(pool.map(lambda own: run_share(own, count, arguments), range(count)))
    return int(statuses - {NOTHING_SELECTED} != {0})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
