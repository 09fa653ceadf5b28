"""Ranks sentences by their likeness to a query, with a sentence encoder from Hugging Face.

The model is `Xenova/all-MiniLM-L6-v2`, quantized by its publisher and used unchanged. The device gives a
vector for each token, and the host averages those.

It needs `pip install onnx huggingface_hub 'tokenizers>=1'`.
"""

import argparse
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

import polaris

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENS = 16
"""Sentences are padded to this length, or to a multiple of it, since each length is compiled once."""

QUERY = "How do I keep bread fresh?"
SENTENCES = [
    "The train to Lyon leaves at noon.",
    "Wrap a loaf in cloth so that it does not go stale.",
    "Cats sleep for most of the day.",
]


def download_model() -> str:
    return hf_hub_download(REPOSITORY, "onnx/model_quantized.onnx")


def tokenize(sentences: list[str]) -> list[dict[str, NDArray[np.int64]]]:
    """The model's inputs for each sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = Padding(pad_to_multiple_of=TOKENS)
    return [
        {
            "input_ids": np.array([tokens.ids], np.int64),
            "attention_mask": np.array([tokens.attention_mask], np.int64),
            "token_type_ids": np.array([tokens.type_ids], np.int64),
        }
        for tokens in map(tokenizer.compile().encode, sentences)
    ]


def pooled(token_vectors: NDArray[Any], inputs: dict[str, NDArray[np.int64]]) -> NDArray[Any]:
    """The direction of the mean of the tokens that are not padding."""
    mean = token_vectors[inputs["attention_mask"] == 1].mean(axis=0)
    return mean / np.linalg.norm(mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", default="sim:m64")
    arguments = parser.parse_args()

    texts = [arguments.query, *arguments.sentences]
    embeddings = []
    with polaris.create_context(arguments.device) as ctx:
        print(f"Compiling {REPOSITORY} for {arguments.device}", flush=True)
        net = ctx.load_model(download_model())
        for text, inputs in zip(texts, tokenize(texts), strict=True):
            (token_vectors,) = net(**inputs)
            embeddings.append(pooled(token_vectors, inputs))
            print(f"{net.report.cycles:>12,} cycles  {text}", flush=True)

    print(f"\nMost like {arguments.query!r}, by cosine:")
    cosines = np.array(embeddings[1:]) @ embeddings[0]
    for at in np.argsort(-cosines):
        print(f"{cosines[at]:7.3f}  {arguments.sentences[at]}")


if __name__ == "__main__":
    main()
