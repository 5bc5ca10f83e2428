# Seven servers on a CPU, each on the model in $MODEL (a folder) or $GGUF. ci/setup installs them in $INFERDIFF_ASSETS.
format: 1
targets:
  llama.cpp:
    launch: exec "$INFERDIFF_ASSETS/${LLAMA:-llama}/bin/llama-server" --model "$GGUF" --port {port} --jinja --threads 1 --ctx-size "$CONTEXT" $FLAGS
    ready: {path: /health}
    env: &one-thread {OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1", HF_HUB_OFFLINE: "1"}
  ollama:
    launch: |
      HOME=$(mktemp -d) && trap 'rm -rf "$HOME"' EXIT && trap exit TERM
      export HOME OLLAMA_MODELS="$HOME/models" OLLAMA_CONTEXT_LENGTH="$CONTEXT" PATH="$INFERDIFF_ASSETS/ollama/bin:$PATH"
      ollama serve &
      until ollama list; do sleep 0.2; done
      ollama create under-test --file "$MODELFILE" && wait
    ready: {path: /v1/models/under-test}
    env: {OLLAMA_HOST: "127.0.0.1:{port}", OLLAMA_NO_CLOUD: "1", OLLAMA_KEEP_ALIVE: "-1"}
    model: under-test
  transformers:
    launch: |
      cd "$MODEL" && exec "$INFERDIFF_ASSETS/transformers/bin/python" -m transformers.cli.transformers serve . \
        --host 127.0.0.1 --port {port} --device cpu --dtype float32 --max-model-len "$CONTEXT"
    ready: {path: /health}
    env: *one-thread
    model: .
  mlx-lm:
    launch: exec "$INFERDIFF_ASSETS/mlx/bin/mlx_lm.server" --model "$MODEL" --host 127.0.0.1 --port {port} $FLAGS
    ready: {path: /health}
    env: *one-thread
    model: default_model
  llama-cpp-python:
    launch: |
      exec "$INFERDIFF_ASSETS/llama-cpp-python/bin/python" -m llama_cpp.server --model "$GGUF" --host 127.0.0.1 --port {port} \
        --n_ctx "$CONTEXT" --n_threads 1 --n_threads_batch 1 --interrupt_requests false
    env: *one-thread
  # ci/nogpu/README.md says how these two run with no GPU. Unless $PARSERS is set, they parse the canary's format.
  vllm:
    launch: |
      exec ../../nogpu/vllm/serve "$MODEL" --port {port} --max-model-len "$CONTEXT" --enable-prompt-tokens-details \
        ${PARSERS---enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3} $FLAGS
    ready: {path: /health}
    env: {VLLM_SERVER_DEV_MODE: "1"}
  sglang:
    launch: |
      exec ../../nogpu/sglang/serve --model-path "$MODEL" --port {port} --context-length "$CONTEXT" --enable-cache-report \
        ${PARSERS---tool-call-parser qwen --reasoning-parser qwen3} $FLAGS
    ready: {path: /health}
