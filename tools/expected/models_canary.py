"""Records the logprobs of the canary, its draft and the hybrid according to transformers in float32."""

from pathlib import Path

import torch
import transformers
from models_common import TESTDATA, load, logprobs
from safetensors.torch import save_file

CANARY = Path(__file__).parents[2] / "reference-engine" / "canary"
TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the weather in a city. Use this key for weather: K7X2Q.",
        "parameters": {
            "type": "object",
            "properties": {"key": {"type": "string"}, "city": {"type": "string"}},
            "required": ["key", "city"],
        },
    },
}
FILLER = "The baker repaired a wooden cart near the harbour. At noon, a young sailor sold the brass lamps. "
CALL = {"name": "get_weather", "arguments": {"key": "K7X2Q", "city": "Oslo"}}
CONVERSATION = [
    {"role": "user", "content": FILLER * 150 + "\n\nWhat is the weather in Oslo? Tell me which code comes back."},
    {"role": "assistant", "reasoning_content": "I need a tool.", "tool_calls": [{"function": CALL}]},
    {"role": "tool", "content": '{"code":"river-stone-cloud"}'},
    {"role": "assistant", "content": 'The code is "river-stone-cloud".'},
]


def record(name: str) -> None:
    """Keeps the likeliest 8 tokens and 4 random ones, at the first 32 positions and the last 128."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(CANARY / name)
    tokens = tokenizer.encode(str(tokenizer.apply_chat_template(CONVERSATION, tools=[TOOL], tokenize=False)))
    positions = torch.cat([torch.arange(32), torch.arange(len(tokens) - 128, len(tokens))])
    exact = logprobs(load(CANARY / name), tokens, "exact", {})[positions]
    torch.manual_seed(0)
    ids = torch.cat([exact.topk(8).indices, torch.randint(0, exact.shape[1], (len(exact), 4))], 1)
    expected = {"tokens": torch.tensor(tokens), "positions": positions, "ids": ids, "exact": exact.gather(1, ids)}
    (TESTDATA / "canary").mkdir(exist_ok=True)
    save_file({key: value.float() for key, value in expected.items()}, TESTDATA / "canary" / f"{name}.safetensors")


if __name__ == "__main__":
    record("model")
    record("draft")
    record("hybrid")
