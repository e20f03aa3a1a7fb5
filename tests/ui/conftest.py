import pytest
from window_rig import virtual_screen


@pytest.fixture(scope="module")
def screen():
    with virtual_screen() as display:
        yield display


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
