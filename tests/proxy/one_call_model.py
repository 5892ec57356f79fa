"""Weights written by hand, with which a real mlx_lm.server makes one call and then says "Hello".

Each token decides the next alone. The server's template, tool parser, stream and usage are all its own.
"""

import json

from tests import tiny_model

# Its last token tells the model that a result has come. `tool_call.name` makes mlx choose its JSON parser.
TEMPLATE = tiny_model.TEMPLATE + "{# tool_call.name #}{% if messages[-1].role == 'tool' %}<answer>{% endif %}"
LOGIT = 100.0


def make_model(folder, name, arguments):
    import mlx.core as mx

    tiny_model.make_model(folder, TEMPLATE)
    words = ["<tool_call>", json.dumps({"name": name, "arguments": arguments}), "</tool_call>", "<answer>"]
    tokenizer, settings = (
        json.loads((folder / f"tokenizer{end}.json").read_bytes()) for end in ("", "_config")
    )
    ids = dict(tokenizer["model"]["vocab"])
    for word in words:
        ids[word] = len(ids)
        token = settings["added_tokens_decoder"]["0"] | {"content": word, "special": False}
        settings["added_tokens_decoder"][ids[word]] = token
        tokenizer["added_tokens"].append(token | {"id": ids[word]})
    config = tiny_model.CONFIG | {"vocab_size": len(ids), "tie_word_embeddings": False}
    for file, data in {"tokenizer": tokenizer, "tokenizer_config": settings, "config": config}.items():
        (folder / f"{file}.json").write_text(json.dumps(data))

    start, made, stop, answer = words
    following = {start: made, made: stop, stop: "<|im_end|>", answer: "Hello", "Hello": "<|im_end|>"}
    directions = mx.eye(config["hidden_size"])
    embedding = mx.tile(directions[0], (len(ids), 1))
    head = mx.zeros_like(embedding)
    head[ids[start]] = LOGIT * directions[0]
    for number, (word, next_word) in enumerate(following.items(), 1):
        embedding[ids[word]] = directions[number]
        head[ids[next_word]] += LOGIT * directions[number]
    weights = mx.load(str(folder / "model.safetensors"))
    weights = {
        key: mx.ones(value.shape) if "norm" in key else mx.zeros(value.shape)
        for key, value in weights.items()
    }
    weights |= {"model.embed_tokens.weight": embedding, "lm_head.weight": head}
    mx.save_safetensors(str(folder / "model.safetensors"), weights)
    return folder
