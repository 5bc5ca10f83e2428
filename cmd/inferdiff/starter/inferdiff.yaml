# yaml-language-server: $schema=.inferdiff/config.schema.json
# Servers by name, for `inferdiff run NAME`. Paths are relative to this file.
format: 1
targets:
  # A server that inferdiff starts, restarts after a crash, and stops. {port} is a free port.
  # `inferdiff canary export canary-model` writes this tiny model, which tests a server in seconds.
  local:
    launch: llama-server --model canary-model/canary.gguf --jinja --port {port}
    ready: {path: /health}
    # The reference engine loads these. Give the very file that the server loads.
    # On a GPU, leave room for them: vLLM's --gpu-memory-utilization 0.5, or SGLang's --mem-fraction-static 0.5.
    weights: canary
    # Failures that you have confirmed, and that should not fail the run:
    # known_failing: known-failing.yaml

  # A server that is running already.
  running:
    url: http://127.0.0.1:8000
    # model: my-model
    # api_key_env: MY_API_KEY
    # headers: {X-Tenant: "${MY_TENANT}"}

    # What you declare, the server is held to:
    # context_length: 8192
    # kv_cache: q8_0
    # bit_deterministic: true
