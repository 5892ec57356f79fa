"""How long a context this machine's memory can hold."""

import math
import os
from pathlib import Path

from miniagent.history.messages import Json

GB = 2**30
USABLE_SHARE = 2 / 3  # of the memory: about what macOS lets the GPU keep
WORKING_BYTES = GB  # for a prefill's buffers
SMALLEST_WINDOW, LARGEST_WINDOW = 8192, 32768
WINDOW_STEP = 1024
# How many copies of the context mlx_lm.server holds at its peak.
COPIES_UNBOUNDED = 10
COPIES_BOUNDED = 4
MOST_SPARE_TOKENS = 8192  # that its cache may hold beside the context
SAVED_POINTS = 3  # the context, the system prompt and a side request


def machine_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def cache_bytes_per_token(config: Json) -> int | None:
    """From a model's config.json: keys and values in 16 bits, for each layer that attends to everything."""
    config = config.get("text_config", config)
    try:
        layers = config["num_hidden_layers"] // config.get("full_attention_interval", 1)
        if config.get("layer_types"):
            layers = config["layer_types"].count("full_attention")
        heads = config.get("num_key_value_heads") or config["num_attention_heads"]
        width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        numbers = 2 * heads * width
        if config.get("kv_lora_rank"):  # latent attention keeps one short vector instead
            numbers = config["kv_lora_rank"] + config.get("qk_rope_head_dim", 0)
        return int(2 * layers * numbers) or None
    except (KeyError, TypeError, AttributeError, ZeroDivisionError):
        return None


def _state_bytes(config: Json) -> int:
    """What each saved point takes whatever its length: the 32-bit state of the layers that are recurrent."""
    config = config.get("text_config", config)
    sizes = ("num_hidden_layers", "linear_num_value_heads", "linear_key_head_dim", "linear_value_head_dim")
    return 4 * math.prod(size if isinstance(size := config.get(name), int) else 0 for name in sizes)


def cache_bound(config: Json, window: int) -> int:
    """Bytes for mlx_lm.server's `--prompt-cache-bytes`: a full context, with room for two short prompts.

    It trims to that as a request begins, and then saves the prompt twice and the reply once. The prompt
    is shorter than the window by half of the spare room, so the peak stays within COPIES_BOUNDED.
    """
    per_token = cache_bytes_per_token(config)
    if not per_token:
        return WORKING_BYTES
    return (window + min(MOST_SPARE_TOKENS, window // 2)) * per_token + SAVED_POINTS * _state_bytes(config)


def trained_window(config: Json) -> int | None:
    size = config.get("text_config", config).get("max_position_embeddings")
    return size if isinstance(size, int) and size > 0 else None


def weights_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.safetensors"))


def window_for(config: Json, weights: int, memory: int, copies: int) -> int:
    """The largest window whose caches fit beside the weights, within limits that keep a prefill bearable."""
    per_token, window = cache_bytes_per_token(config), SMALLEST_WINDOW
    if per_token:
        free = memory * USABLE_SHARE - weights - WORKING_BYTES
        fits = int(free / (per_token * copies)) // WINDOW_STEP * WINDOW_STEP
        window = max(SMALLEST_WINDOW, min(LARGEST_WINDOW, fits))
    return min(window, trained_window(config) or window)
