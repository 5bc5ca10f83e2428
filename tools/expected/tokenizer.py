"""Write the tokenizer's fixtures: small trained tokenizers, and what the tokenizers library makes of awkward strings.

SmolLM2's tokenizer is read from $INFERDIFF_ASSETS. Each result is stored as the low 16 bits of its CRC-32.
"""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gguf
from tokenizer_strings import awkward_strings
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import GemmaTokenizer, PreTrainedTokenizerFast
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN35

TESTDATA = Path(__file__).resolve().parents[2] / "reference-engine/internal/tokenizer/testdata"

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2 = LLAMA3.replace("{1,3}", "")
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K = "|".join(
    [
        *(word + r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?" for word in TEKKEN.split("|")[:2]),
        r"\p{N}{1,3}",
        *TEKKEN.split("|")[3:],
    ]
)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]
LLAMA_CPP_DEFAULT = [
    r"[\p{P}\$\+<=>\^~\|]+",
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)",
    r"\p{N}+",
    r"[0-9][0-9][0-9]",
]

# Merges that spell one token tie by score and not by rank, which shows where a text repeats itself. And a piece that is
# spelled like the end of a turn is a control token in GGUF.
UNLIKE_IN_GGUF = re.compile(r"(.+)\1\1|^<.*>$")

# Each code point replaces the X, where its class and its place in NFC both show.
SWEEP_PROBE = "aX1X!X\u0334\u0301X\u0345 "
SWEEP_BLOCK = 1024
# Planes 0 to 3 and the start of 14 hold every character but private ones. D800 to DFFF are surrogates.
SWEEP_STARTS = [*range(0, 0xD800, SWEEP_BLOCK), *range(0xE000, 0x34000, SWEEP_BLOCK), 0xE0000]


def split_on(*patterns: str) -> Any:
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre_tokenizers.Sequence([*splits, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def train(pre_tokenizer: Any, *, every_byte: bool = True) -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet() if every_byte else []
    trainer = trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(awkward_strings(3000 if every_byte else 300, seed=2), trainer)
    return tokenizer


def save(name: str, document: dict[str, Any], config: dict[str, Any]) -> Any:
    folder = TESTDATA / name
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in (("tokenizer.json", document), ("tokenizer_config.json", config)):
        (folder / file).write_text(json.dumps(content, ensure_ascii=False, separators=(",", ":")) + "\n")
    return PreTrainedTokenizerFast.from_pretrained(folder).backend_tokenizer


def make_qwen2() -> Any:
    tokenizer = train(split_on(QWEN2))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<tool_call>", "</tool_call>")])
    only_in_config = {
        tokenizer.get_vocab_size() + index: {"content": text, "normalized": False, "special": text == "<|late|>"}
        for index, text in enumerate(["<think>", "</think>", "<|late|>"])
    }
    config = {"eos_token": "<|endoftext|>", "bos_token": None, "added_tokens_decoder": only_in_config}
    return save("qwen2", json.loads(tokenizer.to_str()), config)


def make_llama3() -> Any:
    document = json.loads(train(split_on(LLAMA3)).to_str())
    # Without their merges, the last tokens are reached only through ignore_merges.
    document["model"].update(ignore_merges=True, merges=document["model"]["merges"][:-150])
    tokenizer = Tokenizer.from_str(json.dumps(document))
    bos = "<|begin_of_text|>"
    tokenizer.add_special_tokens([bos, "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
    template = processors.TemplateProcessing(single=f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    return save("llama3", json.loads(tokenizer.to_str()), {"bos_token": bos, "eos_token": "<|end_of_text|>"})


def make_gpt2() -> Any:
    tokenizer = train(pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    document = json.loads(tokenizer.to_str())
    document["model"]["merges"] = [" ".join(pair) for pair in document["model"]["merges"]]
    return save("gpt2", document, {"eos_token": {"__type": "AddedToken", "content": "<|endoftext|>", "special": True}})


def make_options() -> Any:
    """Use the options that no family does, and leave some bytes out of the vocabulary."""
    stages = [pre_tokenizers.Digits(individual_digits=False), pre_tokenizers.ByteLevel(add_prefix_space=True)]
    tokenizer = train(pre_tokenizers.Sequence(stages), every_byte=False)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC()])
    eos = "<|endoftext|>"
    tokenizer.add_special_tokens([eos, AddedToken("<both>", lstrip=True, rstrip=True, normalized=False)])
    tokenizer.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<right>", rstrip=True, normalized=True),
            AddedToken("<both>er", normalized=False),
            AddedToken("alone", single_word=True, normalized=False),
            AddedToken("cafe\u0301", normalized=True),
            AddedToken("\t\t", normalized=True),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {eos}", special_tokens=[(eos, tokenizer.token_to_id(eos))]
    )
    return save(
        "options", json.loads(tokenizer.to_str()), {"eos_token": eos, "additional_special_tokens": ["<|late|>"]}
    )


def begin_with_bos(name: str, tokenizer: Any) -> Any:
    tokenizer.add_special_tokens(["<s>", "</s>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", tokenizer.token_to_id("<s>"))]
    )
    return save(name, json.loads(tokenizer.to_str()), {"bos_token": "<s>", "eos_token": "</s>"})


def make_tekken() -> Any:
    tokenizer = train(split_on(TEKKEN))
    tokenizer.model.ignore_merges = True
    return begin_with_bos("tekken", tokenizer)


def make_patterns() -> Any:
    """Split on patterns that leave gaps, match nothing, look behind, and are plain strings."""
    stages = [
        pre_tokenizers.Split(Regex(r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|(?<=a)b|^t|(?i:'S)|x*"), "isolated"),
        pre_tokenizers.Split(".", "isolated"),
        pre_tokenizers.Split(Regex(r"[^\t\[]+"), "removed", invert=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    return begin_with_bos("patterns", train(pre_tokenizers.Sequence(stages), every_byte=False))


def make_sentencepiece() -> tuple[Any, Any]:
    """Return Llama 2's pipeline and Mistral's. As in their files, any two tokens that spell a third may merge."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=700, limit_alphabet=200, show_progress=False)
    trained.train_from_iterator(awkward_strings(3000, seed=2), trainer)
    pieces = sorted(trained.get_vocab(), key=trained.token_to_id)
    pieces = [piece for piece in pieces if not UNLIKE_IN_GGUF.search(piece)]
    vocab = {piece: index for index, piece in enumerate([*(f"<0x{byte:02X}>" for byte in range(256)), *pieces])}
    cuts = [(piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece))]
    merges = [(left, right) for left, right in cuts if left in vocab and right in vocab]
    tokenizer = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    )
    spaces = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    metaspace = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return (
        begin_with_bos("llama2", changed(tokenizer, normalizer=spaces)),
        begin_with_bos("mistral", changed(tokenizer, pre_tokenizer=metaspace)),
    )


def make_gemma(llama2: Any) -> Any:
    """Give Llama 2's vocabulary the pipeline that transformers has for Gemma."""
    own = GemmaTokenizer().backend_tokenizer
    tokenizer = changed(llama2, normalizer=own.normalizer, pre_tokenizer=own.pre_tokenizer, decoder=own.decoder)
    return save("gemma", json.loads(tokenizer.to_str()), {"bos_token": "<s>", "eos_token": "</s>"})


def write_gguf(name: str, tokenizer: Any, family: str, eos: str, bos: str | None = None) -> None:
    added = tokenizer.get_added_tokens_decoder()
    tokens = [tokenizer.id_to_token(index) for index in range(tokenizer.get_vocab_size())]
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for index, token in added.items():
        types[index] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    writer = gguf.GGUFWriter(TESTDATA / f"{name}.gguf", "llama")
    if family == "sentencepiece":
        types[:256] = [gguf.TokenType.BYTE] * 256
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(index) for index in range(len(tokens) + 1)])
    elif family == "gemma4":
        types[:256] = [gguf.TokenType.BYTE] * 256
        writer.add_tokenizer_model("gemma4")
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(family)
    writer.add_token_list([*tokens, f"[PAD{len(tokens)}]"])
    writer.add_token_types([*types, gguf.TokenType.UNUSED])
    if family != "sentencepiece":
        writer.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]])
    writer.add_eos_token_id(tokens.index(eos))
    if bos:
        writer.add_bos_token_id(tokens.index(bos))
    if family == "qwen2":  # for the chat package's specs
        writer.add_chat_template(
            [{"name": use, "template": use + " {{ eos_token }}"} for use in ("default", "tool_use")]
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def changed(tokenizer: Any, **components: Any) -> Any:
    copy = Tokenizer.from_str(tokenizer.to_str())
    for name, component in components.items():
        setattr(copy, name, component)
    return copy


def digest(numbers: Iterable[int]) -> str:
    return f"{zlib.crc32(' '.join(map(str, numbers)).encode()) & 0xFFFF:04x}"


def word_lengths(tokenizer: Any, text: str) -> list[int]:
    """A small vocabulary has too few merges to show every wrong split in its ids, so splits are compared too."""
    if tokenizer.normalizer:
        text = tokenizer.normalizer.normalize_str(text)
    words = [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)] if tokenizer.pre_tokenizer else [text]
    return [len(word.encode() if tokenizer.model.byte_fallback else word) for word in words if word]


def expect(tokenizer: Any, strings: list[str]) -> str:
    digests = []
    for index, text in enumerate(strings):
        tokenizer.encode_special_tokens = index % 5 == 4
        ids = tokenizer.encode(text, add_special_tokens=index % 2 == 1).ids
        digests.append(digest([*ids, -1, *word_lengths(tokenizer, text)]))
    return "".join(digests)


def sweep(tokenizer: Any) -> dict[int, str]:
    """Digest how each block of code points is normalized, and how it is split."""
    digests = {}
    for start in SWEEP_STARTS:
        text = "".join(SWEEP_PROBE.replace("X", chr(code)) for code in range(start, start + SWEEP_BLOCK))
        normalized = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
        digests[start] = digest([*normalized.encode(), *word_lengths(tokenizer, text)])
    return digests


def main() -> None:
    qwen2, llama3, gpt2, options = make_qwen2(), make_llama3(), make_gpt2(), make_options()
    write_gguf("qwen2", qwen2, "qwen2", eos="<|endoftext|>")
    write_gguf("llama3", llama3, "llama-bpe", eos="<|end_of_text|>", bos="<|begin_of_text|>")
    write_gguf("gpt2", gpt2, "gpt-2", eos="<|endoftext|>")
    write_gguf("default", gpt2, "default", eos="<|endoftext|>")
    tekken, (llama2, mistral) = make_tekken(), make_sentencepiece()
    write_gguf("tekken", tekken, "tekken", eos="</s>", bos="<s>")
    write_gguf("llama2", llama2, "sentencepiece", eos="</s>", bos="<s>")
    gemma = make_gemma(llama2)
    write_gguf("gemma4", gemma, "gemma4", eos="</s>", bos="<s>")
    deepseek = json.loads(changed(gpt2, pre_tokenizer=split_on(*DEEPSEEK)).to_str())
    smollm2 = Path(os.environ["INFERDIFF_ASSETS"]) / "models/SmolLM2-135M-Instruct/tokenizer.json"
    tokenizers = {
        "smollm2": Tokenizer.from_file(str(smollm2)),
        "qwen2": qwen2,
        "qwen2 without NFC": changed(qwen2, normalizer=normalizers.Sequence([])),
        "llama3": llama3,
        "gpt2": gpt2,
        "default": changed(gpt2, pre_tokenizer=split_on(*LLAMA_CPP_DEFAULT)),
        "options": options,
        "tekken": tekken,
        "patterns": make_patterns(),
        "llama2": llama2,
        "mistral": mistral,
        "gemma": gemma,
        "qwen35": changed(qwen2, normalizer=normalizers.Sequence([]), pre_tokenizer=split_on(QWEN35)),
        "o200k": changed(gpt2, pre_tokenizer=split_on(O200K)),
        "deepseek": save("deepseek", deepseek, {"eos_token": "<|endoftext|>"}),
    }
    strings = awkward_strings(10_000, seed=1)
    expected = {
        "strings": strings,
        "digests": {name: expect(tokenizer, strings) for name, tokenizer in tokenizers.items()},
        "sweep": {
            "probe": SWEEP_PROBE,
            "block": SWEEP_BLOCK,
            "digests": {name: sweep(tokenizers[name]) for name in ("options", "tekken")},
        },
    }
    text = json.dumps(expected, ensure_ascii=False, separators=(",", ":"))
    (TESTDATA / "expected.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
