"""Records published models' logprobs according to transformers in float32, for the model package's tests.

The models are read from the folder that INFERDIFF_ASSETS names.
"""

import os
import time
from pathlib import Path

import torch
import transformers
from models_common import TESTDATA, load, logprobs, take_gguf_weights
from safetensors.torch import save_file

CONVERSATION = [
    {"role": "system", "content": "You answer questions about harbours, and you keep your answers short."},
    {"role": "user", "content": "A ferry leaves at 07:45 and takes 95 minutes. When does it arrive? Show the code."},
    {
        "role": "assistant",
        "content": "It arrives at 09:20.\n\n```python\nfrom datetime import datetime, timedelta\n\n"
        "start = datetime(2031, 4, 2, 7, 45)\nprint((start + timedelta(minutes=95)).strftime('%H:%M'))\n```",
    },
    {"role": "user", "content": "Merci ! Et pourquoi la marée monte-t-elle deux fois par jour ? 潮はなぜ満ちるの？ 🌊"},
    {
        "role": "assistant",
        "content": "The Moon pulls hardest on the near side of the Earth and least on the far side, so the sea "
        "bulges in two places. As the Earth turns, a harbour passes through both bulges, about twelve hours and "
        "twenty-five minutes apart. The shape of the coast then decides how high the water climbs.",
    },
]


def record(folder: Path, name: str, weights: Path | None, controls: list[str], length: int | None = None) -> None:
    """Keeps the likeliest 8 tokens and 4 random ones, at every position or, in a long text, at 128 of them."""
    model = load(folder)
    block_lengths = take_gguf_weights(model, weights) if weights else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    text = str(tokenizer.apply_chat_template(CONVERSATION, tokenize=False))
    tokens = tokenizer.encode(text.replace(time.strftime("%d %B %Y"), "02 April 2031"))  # SmolLM3 is told the date.
    if length:
        tokens = (tokens * length)[:length]
    positions = torch.arange(length // 128 - 1, length, length // 128) if length else torch.arange(len(tokens))

    exact = logprobs(model, tokens, "exact", block_lengths)[positions]
    torch.manual_seed(0)
    ids = torch.cat([exact.topk(8).indices, torch.randint(0, exact.shape[1], (len(exact), 4))], 1)
    expected = {
        "tokens": torch.tensor(tokens).float(),
        "positions": positions.float(),
        "ids": ids.float(),
        "exact": exact.gather(1, ids),
    }
    for control in controls:
        expected[control] = logprobs(model, tokens, control, block_lengths)[positions].gather(1, ids)
    path = TESTDATA / f"{name}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(expected, path)


def main() -> None:
    models = Path(os.environ["INFERDIFF_ASSETS"]) / "models"
    small = models / "SmolLM2-135M-Instruct"
    record(small, "smollm2/135M", None, ["bf16"])
    record(small, "smollm2/135M-Q8_0", models / "SmolLM2-135M-Instruct-Q8_0.gguf", ["int8"])
    record(small, "smollm2/135M-Q4_K_M", models / "SmolLM2-135M-Instruct-Q4_K_M.gguf", ["int8"])
    record(small, "smollm2/135M-long", None, [], length=4096)
    record(models / "SmolLM2-360M-Instruct", "smollm2/360M", None, [])
    granite = models / "granite-4.0-350m"
    record(granite, "granite/4.0-350m", None, ["bf16"])
    record(granite, "granite/4.0-350m-Q8_0", models / "granite-4.0-350m-Q8_0.gguf", ["int8"])
    record(models / "granite-3.1-1b-a400m-instruct", "granite/3.1-1b-a400m", None, [])
    record(models / "SmolLM3-3B", "smollm3/3B", None, [])


if __name__ == "__main__":
    main()
