# Three engines at their newest commits, against the reference engine on CUDA. Keep the entries that you need.
# The runner needs an NVIDIA GPU, the CUDA toolkit, cmake, uv, and the model under ~/models, as a folder and as a GGUF file.
name: inferdiff nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: inferdiff-nightly
jobs:
  engine:
    name: ${{ matrix.name }}
    runs-on: [self-hosted, linux]
    timeout-minutes: 720
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        # The servers leave a part of the GPU's memory to the reference. vLLM and SGLang run their environment's ninja by name.
        include:
          - name: vllm
            repository: vllm-project/vllm
            weights: Qwen3-0.6B
            build: uv venv --allow-existing && VLLM_USE_PRECOMPILED=1 uv pip install --editable .
            serve: >-
              PATH="$PWD/.venv/bin:$PATH" vllm serve "$WEIGHTS" --host 127.0.0.1 --port {port} --max-model-len 8192
              --gpu-memory-utilization 0.5 --enable-prompt-tokens-details
              --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3
          - name: sglang
            repository: sgl-project/sglang
            weights: Qwen3-0.6B
            build: uv venv --allow-existing && uv pip install --editable python
            serve: >-
              PATH="$PWD/.venv/bin:$PATH" python -m sglang.launch_server --model-path "$WEIGHTS" --host 127.0.0.1 --port {port}
              --context-length 8192 --mem-fraction-static 0.5 --enable-cache-report --tool-call-parser qwen --reasoning-parser qwen3
          - name: llama.cpp
            repository: ggml-org/llama.cpp
            weights: Qwen3-0.6B-Q8_0.gguf
            build: cmake -B build -DGGML_CUDA=ON && cmake --build build -j "$(nproc)" -t llama-server
            serve: build/bin/llama-server --model "$WEIGHTS" --jinja --n-gpu-layers 99 --ctx-size 8192 --port {port}
    steps:
      - uses: actions/checkout@v5
        with:
          repository: ${{ matrix.repository }}
          # A bisect needs the history.
          fetch-depth: 0
      # Name the repository that holds your copy of inferdiff, and pin a commit.
      - uses: inferdiff/inferdiff/ci/action@main
      - name: Test, and bisect a failure
        env:
          NAME: ${{ matrix.name }}
          MODEL: ${{ matrix.weights }}
          BUILD: ${{ matrix.build }}
          SERVE: ${{ matrix.serve }}
        run: |
          export STATE=$HOME/inferdiff/$NAME WEIGHTS=$HOME/models/$MODEL
          echo "TONIGHT=$STATE/tonight" >>"$GITHUB_ENV"
          inferdiff-nightly --weights "$WEIGHTS" --device cuda
      - name: Summarize
        if: always()
        run: test ! -e "$TONIGHT/report.md" || cat "$TONIGHT/report.md" >>"$GITHUB_STEP_SUMMARY"
      - if: always() && env.TONIGHT != ''
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: ${{ env.TONIGHT }}
