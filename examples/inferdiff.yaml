# Launch recipes for servers that need a GPU, a Mac or a build of their own. NONE HAS BEEN RUN ON A GPU OR A MAC.
# docs/servers.md explains the flags.
format: 1
targets:
  # Activate these two servers' virtual environment first, since they run its ninja by name.
  # Half of the GPU's memory is left to the reference.
  vllm:
    launch: >-
      vllm serve Qwen/Qwen3-0.6B --host 127.0.0.1 --port {port} --max-model-len 8192
      --gpu-memory-utilization 0.5 --enable-prompt-tokens-details
      --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3
      --speculative-config '{"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_max": 4}'
    env: {VLLM_SERVER_DEV_MODE: 1}
    ready: {path: /health}
    weights: Qwen/Qwen3-0.6B
    context_length: 8192
  sglang:
    launch: >-
      python3 -m sglang.launch_server --model-path Qwen/Qwen3-0.6B --host 127.0.0.1 --port {port} --context-length 8192
      --mem-fraction-static 0.5 --enable-cache-report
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
  # The next two serve `inferdiff canary export canary-model`'s hybrid. They follow the servers' source, and have not been run.
  # Lucebox refuses a file with an MTP head. By default it has a template of its own, and a Q4_0 cache.
  lucebox-hybrid:
    launch: >-
      jq -j .chat_template canary-model/hybrid/tokenizer_config.json > hybrid.jinja &&
      exec dflash_server canary-model/hybrid/without-mtp.gguf --chat-template-file hybrid.jinja
      --cache-type-k f16 --cache-type-v f16 --max-ctx 10240 --host 127.0.0.1 --port {port}
    ready: {path: /health}
    weights: canary-hybrid
    context_length: 10240
  # oMLX loads models with mlx-lm, which knows this family only by its multimodal type. MTP is a setting of each model.
  omlx-hybrid:
    launch: >-
      mkdir -p omlx/models && cp -R canary-model/hybrid omlx/models &&
      sed s/qwen3_5_moe_text/qwen3_5_moe/ canary-model/hybrid/config.json > omlx/models/hybrid/config.json &&
      echo '{"version": 1, "models": {"hybrid": {"mtp_enabled": true}}}' > omlx/model_settings.json &&
      exec omlx serve --base-path omlx --model-dir omlx/models --port {port}
    model: hybrid
    weights: canary-hybrid
    context_length: 10240
  # Built with: cmake -B build -DTQ_BUILD_SERVER=ON && cmake --build build -t quant-server-unified
  # It applies a repeat penalty of 1.1 over the last 32 tokens, which no flag or field turns off, so expect fidelity to fail.
  quant.cpp:
    launch: build/quant-server-unified model.gguf -p {port}
    # Otherwise it converts the weights to Q4 as it loads them. To test that, declare quantization: int4 instead.
    env: {TQ_NO_Q4: 1}
    ready: {path: /health}
    weights: model.gguf
