# Launch recipes for servers that need a GPU, a Mac or a build of their own. They come from the servers'
# source and documentation, and NONE HAS BEEN RUN. docs/servers.md explains the flags.
format: 1
targets:
  vllm:
    launch: >-
      vllm serve Qwen/Qwen3-0.6B --host 127.0.0.1 --port {port} --max-model-len 8192
      --generation-config vllm --enable-prompt-tokens-details
      --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3
      --speculative-config '{"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_max": 4}'
    env: {VLLM_SERVER_DEV_MODE: 1}
    ready: {path: /health}
    weights: Qwen/Qwen3-0.6B
    context_length: 8192
  sglang:
    launch: >-
      python3 -m sglang.launch_server --model-path Qwen/Qwen3-0.6B --host 127.0.0.1 --port {port} --context-length 8192
      --sampling-defaults openai --enable-cache-report --enable-deterministic-inference
      --tool-call-parser qwen --reasoning-parser qwen3
    ready: {path: /health}
    weights: Qwen/Qwen3-0.6B
    context_length: 8192
  lucebox:
    launch: dflash_server model.gguf --draft draft.gguf --ddtree --max-ctx 8192 --host 127.0.0.1 --port {port}
    ready: {path: /health}
    context_length: 8192
  omlx:
    launch: omlx serve --model-dir ~/models --port {port}
    # The name of a folder in ~/models.
    model: my-model
  quant.cpp:
    launch: quant-server-unified model.gguf -p {port}
    ready: {path: /health}
    weights: model.gguf
