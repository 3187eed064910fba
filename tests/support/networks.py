"""Tiny pretrained networks, in the layouts of real ones."""

import json

import numpy as np
import safetensors.numpy

#: Words of one topic have like vectors, and no two share a piece.
TOPICS = {
    "pets": ["cat", "dog", "mouse", "rabbit", "parrot", "hamster"],
    "food": ["bread", "soup", "rice", "cheese", "apple", "noodles"],
    "travel": ["train", "ferry", "hotel", "airport", "taxi", "luggage"],
}
WIDTH, HEADS, LAYERS = 32, 4, 2
_FILLERS = ["my", "the", "a", "is", "was", "about", "new", "old"]
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", *_FILLERS, *(x for y in TOPICS.values() for x in y)]


def topic_rows(words, count=60, seed=0):
    """`words` is a slice of each topic's words, so that other rows can have other words."""
    random, rows = np.random.default_rng(seed), []
    for i in range(count):
        topic = list(TOPICS)[i % 3]
        text = [*random.choice(TOPICS[topic][words], 2), *random.choice(_FILLERS, 3)]
        rows.append({"text": " ".join(random.permutation(text)), "x": i % 7, "topic": topic})
    return rows


def write_small_bert(folder, seed=0):
    random, tensors = np.random.default_rng(seed), {}
    words = random.normal(0, 0.3, (len(VOCABULARY), WIDTH))
    for topic in TOPICS.values():
        words[[VOCABULARY.index(x) for x in topic]] += random.normal(0, 2, WIDTH)
    tensors["embeddings.word_embeddings.weight"] = words
    tensors["embeddings.position_embeddings.weight"] = random.normal(0, 0.1, (16, WIDTH))
    tensors["embeddings.token_type_embeddings.weight"] = random.normal(0, 0.1, (2, WIDTH))
    shapes = {f"attention.self.{x}": (WIDTH, WIDTH) for x in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (WIDTH, WIDTH), "intermediate.dense": (64, WIDTH)}
    shapes |= {"output.dense": (WIDTH, 64)}
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name, shape in shapes.items():
            tensors[f"{layer}.{name}.weight"] = random.normal(0, 0.2, shape)
            tensors[f"{layer}.{name}.bias"] = random.normal(0, 0.1, shape[0])
    for name in norms:
        tensors[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, WIDTH)
        tensors[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, WIDTH)
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH}
    config |= {"num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    config |= {"layer_norm_eps": 1e-12, "max_position_embeddings": 16}
    (folder / "config.json").write_text(json.dumps(config))
    vocabulary = {word: number for number, word in enumerate(VOCABULARY)}
    model = {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    ends = {"type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 1]}
    tokenizer = {"version": "1.0", "model": model, "post_processor": ends, "added_tokens": []}
    tokenizer |= {"pre_tokenizer": {"type": "BertPreTokenizer"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def write_small_resnet(folder):
    """timm's layout with random weights: a basic block, and a bottleneck that has a stride."""
    random, tensors = np.random.default_rng(0), {}
    shapes = {"conv1": (8, 3, 7), "layer1.0.conv1": (8, 8, 3), "layer1.0.conv2": (8, 8, 3)}
    shapes |= {"layer2.0.conv1": (8, 8, 1), "layer2.0.conv2": (8, 8, 3)}
    shapes |= {"layer2.0.conv3": (32, 8, 1), "layer2.0.downsample.0": (32, 8, 1)}
    for name, (outputs, inputs, side) in shapes.items():
        deviation = (2 / inputs) ** 0.5 / side
        tensors[f"{name}.weight"] = random.normal(0, deviation, (outputs, inputs, side, side))
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        for part, middle in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            tensors[f"{norm}.{part}"] = random.normal(middle, 0.1, outputs)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    usage = {"input_size": [3, 33, 33], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    config = {"architecture": "resnet18", "pretrained_cfg": usage}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
