"""The Ray that `--workers` starts by itself, seen from outside the process."""

import contextlib
import ipaddress
import os
import signal
import socketserver
import sys
import tempfile
import threading
from types import SimpleNamespace

import psutil
import pytest

import l2s
from l2s.parallel.cluster import reservation, store_size
from tests.parallel.runs import wait_until, weights, write_plugin

SEALED = [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]
only_sealed = pytest.mark.skipif(not SEALED, reason="needs a network namespace with nothing but loopback")


class Watched:
    """A command in its own process group, with an empty home and a proxy that only records."""

    def __init__(self, folder, scratch, proxy, arguments):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        environment = dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, [str(folder), *sys.path])))
        environment["TMPDIR"] = scratch
        if SEALED:  # only there is it safe to go without whatever else restrains Ray
            environment = {
                name: value
                for name, value in environment.items()
                if not name.startswith("RAY_") and not name.lower().endswith("_proxy")
            }
            environment |= {"HOME": str(self.home), "http_proxy": proxy, "https_proxy": proxy}
        with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
            self.driver = psutil.Popen(
                [sys.executable, *arguments],
                cwd=folder,
                env=environment,
                stdout=out,
                stderr=err,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.processes, self.addresses, self.groups = {self.driver}, set(), set()

    def watch_until(self, name, text):
        """Note every process and every address in use, until a file holds the text."""

        def look():
            assert self.driver.poll() is None, self.read("err")
            found = text in self.read(name)
            self.processes.update(self.driver.children(recursive=True))
            for process in self.processes:
                with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                    self.groups.add(os.getpgid(process.pid))
                    for link in process.net_connections():
                        self.addresses.update(end.ip for end in (link.laddr, link.raddr) if end)
            return found

        wait_until(look, pause=0.5)

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def beyond_loopback(self):
        return {
            ip for ip in self.addresses if not ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback
        }

    def survivors(self):
        alive = []
        for process in self.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                alive += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        return alive


@pytest.fixture
def proxy():
    class Recorder(socketserver.StreamRequestHandler):
        def handle(self):
            server.requests.append(self.rfile.readline().decode())
            self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def launch(tmp_path, proxy):
    started = []

    def start(*arguments):
        started.append(Watched(tmp_path, scratch, proxy.url, arguments))
        return started[0]

    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # short, for Ray's sockets
        yield start
        for process in started[0].survivors():
            process.kill()


def test_ray_keeps_to_itself_and_ctrl_c_saves_and_leaves_no_process(launch, proxy, tmp_path):
    options = ["--task", write_plugin(tmp_path), "--workers", "1", "--minutes", "5", "--out", "run", "--json"]
    run = launch("-m", "l2s", "train", *options)
    run.watch_until("err", "pass 2")
    os.killpg(run.driver.pid, signal.SIGINT)  # as a terminal does
    assert run.driver.wait(60) == 130
    assert run.read("err").splitlines()[-1].startswith("Stopped. To go on:")
    assert "Traceback" not in run.read("err") and run.read("out") == ""
    assert len(run.processes) > 3 and "127.0.0.1" in {ip.removeprefix("::ffff:") for ip in run.addresses}
    wait_until(lambda: not run.survivors(), 20)
    assert len(run.groups - {run.driver.pid}) == 1  # so that a worker that is still starting is ended too
    assert not run.beyond_loopback()
    if SEALED:
        assert proxy.requests == [] and list(run.home.iterdir()) == []


def test_a_class_in_main_trains_with_ray_imported_first_and_a_killed_driver_takes_ray_along(
    launch, proxy, tmp_path
):
    script = "import ray\n" + write_plugin(tmp_path).read_text()
    (tmp_path / "script.py").write_text(f"{script}\nl2s.train(Parity, workers=1, minutes=5, out='run')\n")
    run = launch("script.py")
    run.watch_until("err", "pass 2")
    run.driver.kill()
    run.driver.wait(60)
    assert len(run.processes) > 3
    wait_until(lambda: not run.survivors(), 30)
    assert not run.beyond_loopback() and proxy.requests == []


@only_sealed
def test_the_watch_notices_a_request_an_open_port_and_a_file_at_home(launch, proxy):
    child = f"""
import pathlib, socket, time, urllib.request
server = socket.create_server(("", 0))
urllib.request.urlopen("{proxy.url}/report")
(pathlib.Path.home() / "left").touch()
print("done", flush=True)
time.sleep(60)
"""
    run = launch("-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])")
    run.watch_until("out", "done")
    assert proxy.requests[0].startswith(f"GET {proxy.url}/report")  # a whole URL: it came as to a proxy
    assert run.beyond_loopback() == {"0.0.0.0"}
    assert [path.name for path in run.home.iterdir()] == ["left"]
    assert len(run.survivors()) == 2


@pytest.mark.parametrize(("memory", "shared", "cap"), [(4, 100, 1), (1000, 500, 4), (64, 0.06, 0.5)])
def test_the_object_store_is_capped_by_the_machine(memory, shared, cap, monkeypatch):
    monkeypatch.setattr("l2s.parallel.cluster.get_system_memory", lambda: memory << 30)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=shared * 2**30))
    assert 0 < store_size() <= cap * 2**30


def test_a_ray_that_does_not_start_says_why(monkeypatch, tmp_path):
    monkeypatch.setattr("l2s.parallel.cluster._QUIET", {"no_such_option": 1})
    with pytest.raises(l2s.UserError, match=r"Ray did not start: .*no_such_option"):
        l2s.train("tagging", workers=1, limit=10, out=tmp_path / "run", quiet=True)


def test_a_wrong_setting_ends_a_ray_that_is_still_starting(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(l2s.UserError, match="no setting 'nothing'"):
        l2s.train("tagging", workers=1, settings={"nothing": 1}, out=tmp_path / "run")
    assert set(psutil.Process().children(recursive=True)) <= before


def test_actors_get_the_variables_that_a_plugin_sets_when_it_is_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PARITY_FEATURE", "earlier")
    source = (plugin := write_plugin(tmp_path)).read_text()
    source = source.replace('f"at {len(state)}"', 'os.environ["PARITY_FEATURE"]')
    plugin.write_text(f"{source}\nos.environ['PARITY_FEATURE'] = 'later'\n")
    shared = l2s.train(plugin, workers=1, epochs=1, out=tmp_path / "shared", quiet=True)
    assert os.environ["PARITY_FEATURE"] == "later"
    assert weights(shared) == weights(l2s.train(plugin, epochs=1, out=tmp_path / "alone", quiet=True))


def test_far_more_workers_than_cpus_is_an_error(tmp_path):
    with pytest.raises(l2s.UserError, match="100000 workers are too many for this machine's"):
        l2s.train("tagging", workers=100_000, limit=10, out=tmp_path / "run", quiet=True)


@pytest.mark.parametrize(
    ("workers", "device", "gpus", "share"),
    [(2, "cpu", None, None), (2, "cuda", None, 1), (5, "cuda", None, 0.3333), (4, "cuda", 0.5, 0.5)],
)
def test_workers_share_the_gpus_evenly(workers, device, gpus, share, monkeypatch):
    nodes = [{"CPU": 8, "GPU": 2}, {"CPU": 8}]
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": node} for node in nodes])
    assert reservation(workers, 1, device, gpus).get("num_gpus") == share
    with pytest.raises(l2s.UserError, match="room for 4 of the 5 workers"):
        reservation(5, 1, "cuda", 0.5)
    with pytest.raises(l2s.UserError, match="room for 8 of the 9 workers"):
        reservation(9, 1, "cuda")
