import os
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from support import Cli, make_features, make_photos

# huggingface_hub reads these once, when a test module first imports it.
EMPTY_HUB = TemporaryDirectory()
os.environ.update(HF_HOME=EMPTY_HUB.name, HF_HUB_OFFLINE="1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's data, cache or project, or reaches the hub."""
    for name in [name for name in os.environ if name.startswith("SSAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SSAL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def ssal(tmp_path, capsys):
    return Cli(tmp_path / "project", capsys)


@pytest.fixture
def photos(tmp_path):
    return make_photos(tmp_path / "photos")


@pytest.fixture
def features(tmp_path):
    return make_features(tmp_path / "features.npz")
