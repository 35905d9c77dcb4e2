"""A script that holds a run's own Ray, in a process group of its own. Its arguments are JSON for `ray.init`.

It prints Ray's address. If the run's process dies, its standard input ends, and it ends the group.
"""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress


def main(options: str) -> None:
    import ray

    answer, given = os.dup(1), json.loads(options)
    os.dup2(2, 1)  # Ray's processes must not hold the pipe open
    ray.init("local", **given)
    with suppress(BrokenPipeError):
        os.write(answer, f"{ray.get_runtime_context().gcs_address}\n".encode())
    sys.stdin.read()
    ray.shutdown()
    shutil.rmtree(given["_temp_dir"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
