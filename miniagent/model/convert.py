"""Writing SmolLM3's published weights as the GGUF file that llama.cpp loads, in 8 bits."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal

from miniagent.errors import MiniagentError
from miniagent.history.messages import Json
from miniagent.tokens.tokenizer_files import read_json

Q8_0, F32 = gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.F32
ROWS_AT_ONCE = 1024  # the embedding alone would take a gigabyte in 32 bits
TENSORS_OUTSIDE_LAYERS, TENSORS_IN_A_LAYER = 2, 9
PROGRESS_STEP = 10  # percent


def write_gguf(folder: Path, target: Path, say: Callable[[str], None]) -> None:
    """`target` appears only once it is whole. The caller keeps other writers of it away."""
    partial = target.with_suffix(".partial")
    try:
        _write(folder, partial, say)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise MiniagentError(f"cannot convert {folder} to {target}: {error}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise MiniagentError(
            f"the model in {folder} is damaged, or is not SmolLM3 ({error!r}): delete it to download it again"
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def _write(folder: Path, path: Path, say: Callable[[str], None]) -> None:
    config = read_json(folder / "config.json")
    tensors = _tensors(folder, config)
    writer = gguf.GGUFWriter(path, "smollm3")
    _describe_model(writer, config)
    _describe_tokenizer(writer, folder, config)
    for name, tensor in tensors.items():
        kind = _stored_as(tensor)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
    total, done, said = sum(tensor.data_range.size for tensor in tensors.values()), 0, 0
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in tensors.items():
            writer.write_tensor_data(_in_llama_cpps_order(name, _converted(tensor), config))
            done += tensor.data_range.size
            percent = 100 * done // total
            if percent // PROGRESS_STEP > said // PROGRESS_STEP:
                say(f"Converted {percent}%")
                said = percent
    finally:
        writer.close()


def _tensors(folder: Path, config: Json) -> dict[str, LocalTensor]:
    """Where each tensor lies, under llama.cpp's name for it."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    tensors = {}
    for file in sorted(folder.glob("model*.safetensors")):
        with SafetensorsLocal(file) as found:
            for name, tensor in found.items():
                tensors[names[name.removesuffix(".weight")] + ".weight"] = tensor
    expected = TENSORS_OUTSIDE_LAYERS + TENSORS_IN_A_LAYER * config["num_hidden_layers"]
    if len(tensors) != expected:
        raise ValueError(f"it has {len(tensors)} tensors, not {expected}")
    return tensors


def _stored_as(tensor: LocalTensor) -> gguf.GGMLQuantizationType:
    return F32 if len(tensor.shape) == 1 else Q8_0


def _converted(tensor: LocalTensor) -> Any:
    """A tensor's bytes in the new file, with a row of them for each of its rows."""
    source, kind = gguf.GGMLQuantizationType[tensor.dtype], _stored_as(tensor)
    shape = (math.prod(tensor.shape[:-1]), tensor.shape[-1])
    rows, row_bytes = gguf.quant_shape_to_byte_shape(shape, source)
    result = np.empty(gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)
    with tensor.data_range.filename.open("rb") as file:
        file.seek(tensor.data_range.offset)
        for first in range(0, rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, rows - first)
            block = np.frombuffer(file.read(count * row_bytes), np.uint8).reshape(count, row_bytes)
            result[first : first + count] = gguf.quantize(gguf.dequantize(block, source), kind).view(np.uint8)
    return result


def _in_llama_cpps_order(name: str, rows: Any, config: Json) -> Any:
    """To encode a position, transformers pairs the two halves of a head, and llama.cpp its neighbours."""
    if not name.endswith(("attn_q.weight", "attn_k.weight")):
        return rows
    width = _head_width(config)
    within_head = np.arange(width).reshape(2, -1).T.ravel()
    return rows[np.concatenate([start + within_head for start in range(0, len(rows), width)])]


def _head_width(config: Json) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _describe_model(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(_head_width(config))
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens[number] for number in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-pair encoding
    writer.add_tokenizer_pre("llama-bpe")  # SmolLM3 splits and merges as Llama 3 does
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text("utf-8"))
