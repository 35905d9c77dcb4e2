import json
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "examples" / "package"


def test_the_installed_package_is_found_by_its_entry_point(cli, monkeypatch, tmp_path):
    source, site = shutil.copytree(PACKAGE, tmp_path / "source"), tmp_path / "site"
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True)
    monkeypatch.syspath_prepend(site)

    assert "stutter: Delete the words" in cli("tasks").stdout
    trained = cli("train", "--task", "stutter", "--algo", "ta", "--epochs", 1, "--out", "run", "--json")
    assert json.loads(trained.stdout)["test"] == {"loss": 0}
    Path("said.jsonl").write_text('{"input": ["the", "the", "cat", "very", "very"]}')
    assert json.loads(cli("predict", "run", "said.jsonl").stdout)["output"] == ["the", "cat", "very", "very"]

    demos = map(
        json.loads, cli("demos", "--task", "stutter", "--algo", "ta", "--limit", 20).stdout.splitlines()
    )
    ends = {(demo["example"], demo["end"]): demo["shifted"] for demo in demos}
    assert len(ends) == 20 and any(ends.values())  # every shifted state is still edited into the target
