import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import l2s
from l2s import analysis


def test_no_public_call_leaves_a_trace_in_the_caller_s_process(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.runs.public_calls"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    changes = json.loads(done.stdout)
    assert {name: changed for name, changed in changes.items() if changed} == {}
    public = {
        name
        for owner in (l2s, l2s.Run, analysis)
        for name in getattr(owner, "__all__", dir(owner))
        if inspect.isfunction(getattr(owner, name)) and name[0] != "_" and name != "stable_hash"
    }
    assert set(changes) == public | {"train that fails", "train with workers", "grid with workers"}
