# Every key of format 1. Never edit this file: later versions must go on reading it.
format: 1
targets:
  llama.cpp: &llama
    launch: [llama-server, --model, model.gguf, --port, {port}, --temp, 0.50]
    ready: {path: /health, timeout: 90s}
    dir: ..
    weights: canary
    context_length: 4096
    kv_cache: q8_0
    compression_threshold: 2000
    bit_deterministic: true
  ollama:
    launch: ollama serve
    env:
      OLLAMA_HOST: 127.0.0.1:{port}
      OLLAMA_KEEP_ALIVE: -1
    model: smol
    weights: HuggingFaceTB/SmolLM2-135M-Instruct
  fixed:
    <<: *llama
    launch: ./serve
    url: http://127.0.0.1:8000/team
  staging:
    url: https://user:hunter2@staging.example.com/v1
    api_key_env: STAGING_KEY
    known_failing: known.yaml
