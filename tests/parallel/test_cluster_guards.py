"""Refusals. Ray cannot be imported in these tests, so a guard that fails can start nothing."""

import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from maskteach.errors import InputError, RunError
from maskteach.parallel.cluster import connection, sandbox
from maskteach.ui.cli import main


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(connection, "find_spec", lambda name: True)


@pytest.mark.parametrize(
    "address", ["", "auto", "local", "127.0.0.1", ":6379", "ray://127.0.0.1:10001", "127.0.0.1:80", "a:99999"]
)
def test_only_a_host_and_port_is_an_address(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        connection.split_address(address)


def test_addresses_are_split():
    assert connection.split_address("head-1.example:6379") == ("head-1.example", 6379)
    assert connection.split_address("[::1]:6380") == ("::1", 6380)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ray {}", "nothing answers"),
        ("--ray {} --actors 5000", "cannot share"),
        ("--ray local", "HOST:PORT"),
    ],
)
def test_train_refuses_before_it_makes_a_folder(tmp_path, capsys, flags, message):
    with socket.socket() as deaf, pytest.raises(SystemExit) as stop:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        main(["train", "--out", str(tmp_path / "run"), *flags.format(address).split()])
    assert stop.value.code == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_sandbox_starts_nothing_beside_a_real_network(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    with pytest.raises(RunError, match="eth0"), sandbox._cluster(1):
        pass


def test_the_sandbox_starts_nothing_once_ray_is_imported(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo")])
    with pytest.raises(RunError, match="imported before"), sandbox._cluster(1):
        pass


def test_the_installed_ray_still_has_the_switches(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "ray")
    if (spec := find_spec("ray")) is None:
        pytest.skip("Ray is not installed")
    root = Path(spec.origin).parent
    settings = sandbox.quiet_settings(tmp_path)
    for file, switch in [
        ("dashboard/modules/usage_stats/usage_stats_head.py", "ray_bootstrap_config.yaml"),
        ("_common/usage/usage_lib.py", "RAY_USAGE_STATS_REPORT_URL"),
        ("_common/usage/usage_constants.py", "RAY_USAGE_STATS_ENABLED"),
        ("_private/auto_init_hook.py", "RAY_ENABLE_AUTO_CONNECT"),
        ("_private/ray_constants.py", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"),
    ]:
        assert switch in (root / file).read_text(encoding="utf-8")
        assert switch in settings or (tmp_path / switch).is_file()
