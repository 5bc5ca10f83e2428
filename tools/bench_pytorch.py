"""Serve prefill by transformers in float32, as a peer for ci/bench.

For a GGUF file, the model has its shape and its tokenizer, but random weights, which take the same
time. Requests and replies are the part of Ollama's /api/generate that the benchmark uses.
"""

import argparse
import json
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import torch
import transformers


class Prefill:
    def __init__(self, weights: Path) -> None:
        folder, file = (weights, None) if weights.is_dir() else (weights.parent, weights.name)
        config = transformers.AutoConfig.from_pretrained(folder, gguf_file=file)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, gguf_file=file)
        # A folder's own weights are loaded, since random ones would share the tokens among experts differently.
        kind, options = transformers.AutoModelForCausalLM, {"dtype": torch.float32, "attn_implementation": "sdpa"}
        self.model = (kind.from_config(config, **options) if file else kind.from_pretrained(folder, **options)).eval()

    def run(self, prompt: str) -> dict[str, int]:
        tokens = self.tokenizer(prompt, return_tensors="pt").input_ids
        start = time.perf_counter_ns()
        with torch.inference_mode():
            self.model(tokens, use_cache=True, logits_to_keep=1)
        return {"prompt_eval_count": tokens.numel(), "prompt_eval_duration": time.perf_counter_ns() - start}


def serve(prefill: Prefill, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.answer({"version": f"{torch.__version__}, with transformers {transformers.__version__}"})

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer(prefill.run(request["prompt"]))

        def answer(self, document: object) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a GGUF file or a safetensors folder")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    serve(Prefill(arguments.weights.absolute()), arguments.port)


if __name__ == "__main__":
    main()
