"""The model that stands in for a default that cannot be had, and its conversion."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from miniagent.errors import MiniagentError
from miniagent.model import download
from miniagent.model.download import FALLBACK, Choice, obtain
from tests import tiny_gguf

pytestmark = tiny_gguf.needs_gguf


class Hub:
    """It has a tiny model under the fallback's name, and refuses every other."""

    def __init__(self, folder):
        self.folder, self.tensors = folder, tiny_gguf.make_weights(folder)
        self.has, self.refusal = {FALLBACK.model}, RuntimeError("403 Forbidden")

    def snapshot_download(self, repository, **options):
        if repository not in self.has:
            raise self.refusal
        return str(self.folder)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub(tmp_path / "weights")
    monkeypatch.setattr("huggingface_hub.snapshot_download", hub.snapshot_download)
    monkeypatch.setattr(download, "_on_apple_silicon", lambda: False)
    monkeypatch.setattr("shutil.which", lambda name: f"/bin/{name}")
    return hub


def models_in(home):
    return [path.name for path in home.glob("models/SmolLM3*")]


def test_a_refused_default_gives_way_and_is_converted_once(hub, home):
    said = []
    choice, path = obtain(None, said.append)
    assert choice == Choice("llama-server", FALLBACK.model) and models_in(home) == [path.name]
    assert any("Qwen" in line and "403" in line and FALLBACK.model in line for line in said)
    assert said[-1] == "Converted 100%"

    hub.has, said = set(), []  # as when offline
    assert obtain(None, said.append) == (choice, path) == obtain(FALLBACK.model.lower(), said.append)
    assert not any("Convert" in line for line in said)


def test_the_default_is_taken_as_soon_as_it_can_be_had(hub):
    obtain(None, print)
    hub.has.add(download.default_model())
    assert obtain(None, print)[0].model == FALLBACK.model  # a mirror that lacks the file
    (hub.folder / "Qwen3-Q4_K_M.gguf").touch()
    assert obtain(None, print)[0].model == download.default_model()


def test_a_named_model_is_never_replaced(hub, home):
    with pytest.raises(MiniagentError, match=r"Qwen.*403"):
        obtain(download.default_model(), print)
    assert not models_in(home)


def test_a_full_disk_starts_no_second_download(hub):
    hub.refusal = OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(MiniagentError, match="no room for Qwen"):
        obtain(None, print)


def test_a_mac_loads_the_weights_as_they_are(hub, monkeypatch, home):
    monkeypatch.setattr(download, "_on_apple_silicon", lambda: True)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name)
    assert obtain(None, print) == (Choice("mlx", FALLBACK.model), hub.folder) and not models_in(home)


def test_too_little_room_is_said_first(hub, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: usage)
    hub.has = set()
    with pytest.raises(MiniagentError, match=r"needs 3\.3 GB.*1\.0 GB free"):
        obtain(None, print)


def test_an_interrupted_conversion_leaves_nothing_and_is_done_again(hub, home):
    def interrupt(line):
        if line.startswith("Converted"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        obtain(None, interrupt)
    assert not models_in(home)
    (home / "models" / download.CONVERTED_NAME).with_suffix(".partial").write_text("left by a kill")
    assert obtain(None, print)[1].read_bytes().startswith(b"GGUF")
    assert models_in(home) == [download.CONVERTED_NAME]


@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_damaged_weights_give_an_error_and_no_model(hub, home, damage):
    part = hub.folder / "model-1.safetensors"
    if damage == "missing":
        part.unlink()
    else:
        part.write_bytes(part.read_bytes()[:-10])
    with pytest.raises(MiniagentError, match=r"model-1\.safetensors is missing|damaged"):
        obtain(None, print)
    assert not models_in(home)


def test_starts_at_the_same_time_share_one_conversion(hub):
    said = []
    with ThreadPoolExecutor(3) as pool:
        sizes = set(pool.map(lambda _: obtain(None, said.append)[1].stat().st_size, range(3)))
    assert len(sizes) == 1 and said.count("Converted 100%") == 1


def test_each_tensor_keeps_its_values_with_a_heads_halves_interleaved(hub, monkeypatch):
    import gguf
    import numpy as np

    monkeypatch.setattr("miniagent.model.convert.ROWS_AT_ONCE", 7)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(obtain(None, print)[1]).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, tiny_gguf.LAYERS)
    assert len(stored) == len(hub.tensors)
    for name, original in hub.tensors.items():
        tensor = stored[names.get_name(name, [".weight"])]
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        if "q_proj" in name or "k_proj" in name:
            heads = np.split(values, len(values) * tiny_gguf.HEADS // tiny_gguf.WIDTH)
            values = np.concatenate([half for head in heads for half in (head[0::2], head[1::2])])
        assert tensor.tensor_type.name == ("F32" if original.ndim == 1 else "Q8_0")
        assert np.abs(values - original).max() < 0.003, name
