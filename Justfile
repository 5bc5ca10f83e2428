# List the recipes
default:
    @just --list --unsorted

# Build bin/inferdiff
build:
    CGO_ENABLED=0 go build -o bin/inferdiff ./cmd/inferdiff

# Build the archives for Linux and macOS into bin/dist, without publishing them
package:
    "$(ci/setup package)/goreleaser/bin/goreleaser" release --snapshot --clean

# Run what CI runs: linters, cross-builds, unit specs, and specs against real servers
test:
    ci/test

# Run the unit specs that need no assets; installs nothing
quick:
    ci/test quick

# Run the static checks
lint:
    ci/test lint

# Run the slow specs too, with every real server and the race detector
nightly:
    ci/test nightly

# Run the campaigns of many seeds and whole suites, which take hours; `unit` or `e2e` runs one half
[positional-arguments]
weekly *half:
    ci/test weekly "$@"

# Search each parser for an input that breaks it
fuzz time="1m":
    #!/usr/bin/env bash
    set -euo pipefail
    # go test fuzzes one target at a time. It lists a package's targets above the package's name.
    targets=$(go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[n++] = $1 } /^ok/ { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }')
    failed=
    while read -r package target; do
        echo "== $package $target"
        go test "$package" -run '^$' -fuzz "^$target\$" -fuzzminimizetime 10x -fuzztime {{ quote(time) }} </dev/null || failed+=" $package:$target"
    done <<<"$targets"
    [[ -z $failed ]] || { echo "failed:$failed" >&2; exit 1; }

# Measure the engine beside Ollama, PyTorch and a --llama PATH; `just bench --help` lists the flags
[positional-arguments]
bench *flags: build
    #!/usr/bin/env bash
    set -euo pipefail
    assets=$(ci/setup bench)
    go run ./ci/bench --inferdiff bin/inferdiff --ollama "$assets/ollama/bin/ollama" \
        --python "$assets/transformers/bin/python" --model "$assets/models/SmolLM2-135M-Instruct" \
        --folder "$assets/models/granite-3.1-1b-a400m-instruct" --folder "$assets/models/random-Qwen3.5-0.8B" "$@"

# The same on SmolLM2-1.7B, whose files take 10 GB
[positional-arguments]
bench-large *flags:
    #!/usr/bin/env bash
    set -euo pipefail
    assets=$(ci/setup bench-large)
    exec {{ quote(just_executable()) }} bench --model "$assets/models/SmolLM2-1.7B-Instruct" --trials 3 "$@"

# Run every suite on the seven real servers, and write docs/results.md
compatibility:
    #!/usr/bin/env bash
    set -euo pipefail
    runs=$(mktemp -d)
    trap 'rm -rf "$runs"' EXIT
    INFERDIFF_ASSETS=$(ci/setup nightly) INFERDIFF_KEEP_RUNS=$runs \
        go test ./ci/e2e -count=1 -timeout 3h -ginkgo.timeout 3h -ginkgo.focus='Every suite on the canary|The hybrid canary has no failure'
    go run ./ci/compatibility canary docs/results.md ci/e2e/servers "$runs"/{llama.cpp,ollama,transformers,mlx-lm,llama-cpp-python,vllm,sglang}
    go run ./ci/compatibility hybrid docs/hybrid.md ci/e2e/servers/hybrid "$runs"/hybrid/{llama.cpp,llama.cpp-mtp,ollama,transformers,mlx-lm,vllm}

# Run each family's puppet on five real servers, and write docs/puppet.md
puppets:
    #!/usr/bin/env bash
    set -euo pipefail
    runs=$(mktemp -d)
    trap 'rm -rf "$runs"' EXIT
    INFERDIFF_ASSETS=$(ci/setup nightly) INFERDIFF_KEEP_RUNS=$runs \
        go test ./ci/e2e -count=1 -timeout 3h -ginkgo.timeout 3h -ginkgo.focus="A family's puppet"
    go run ./ci/compatibility puppets docs/puppet.md ci/e2e/servers "$runs"

# Compare a GPU's results with the CPU's, bit for bit, and time it; without Go, with the bin/inferdiff that is there
[positional-arguments]
gpu-check *flags:
    @if command -v go >/dev/null; then {{ quote(just_executable()) }} build; fi
    bin/inferdiff gpu-check "$@"

# Remake the engine's expected values with transformers, tokenizers and gguf
expected:
    #!/usr/bin/env bash
    set -euo pipefail
    INFERDIFF_ASSETS=$(ci/setup expected)
    export INFERDIFF_ASSETS
    for script in $(grep -l '^if __name__ == "__main__"' tools/expected/*.py); do
        echo "== $script"
        "$INFERDIFF_ASSETS/transformers/bin/python" "$script"
    done

# Remake the fixtures of quantized folders with their makers' code
expected-packed:
    #!/usr/bin/env bash
    set -euo pipefail
    INFERDIFF_ASSETS=$(ci/setup nightly)
    export INFERDIFF_ASSETS
    makers=$(mktemp -d)
    trap 'rm -r "$makers"' EXIT
    install=("$INFERDIFF_ASSETS/tools/bin/python" -m pip install --quiet --no-deps --no-compile --target "$makers")
    "${install[@]}" --python-version 3.13 --requirement tools/requirements-packing.txt
    "${install[@]}" --python-version 3.11 auto-gptq==0.7.1 # Its last wheel, of which only the Python is used.
    PYTHONPATH=$makers:tools/expected "$INFERDIFF_ASSETS/vllm/bin/python" tools/expected/packed/fixtures.py

# Train the canary, its draft and the hybrid, for so many minutes each; see reference-engine/canary/README.md
train-canary model="22" draft="5" hybrid="38":
    #!/usr/bin/env bash
    set -euo pipefail
    python=$(ci/setup expected)/transformers/bin/python
    work=bin/canary-training
    go build -o $work/lessons ./scenarios/internal/lessons/write
    # Without the last two, a third of the time goes on returning memory to the system.
    export OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=1073741824 MALLOC_TRIM_THRESHOLD_=1073741824
    export ONEDNN_PRIMITIVE_CACHE_CAPACITY=16384 LRU_CACHE_CAPACITY=16384 # A kernel for each shape of product.
    train() { "$python" reference-engine/canary/trainer/train.py "$@" --generator $work/lessons --work $work --out reference-engine/canary; }
    train model --minutes {{ quote(model) }}
    train draft --minutes {{ quote(draft) }}
    train hybrid --minutes {{ quote(hybrid) }}
    rm -r $work
    "$python" tools/expected/models_canary.py
    go test ./scenarios/internal/lessons -timeout 1h -v -ginkgo.v -ginkgo.label-filter=nightly

# Regenerate the assembly kernels and the PTX
generate:
    #!/usr/bin/env bash
    set -euo pipefail
    go generate ./...
    cuda=./reference-engine/internal/kernels/gpu/cuda
    ptx=$(go run $cuda/generate "$(ci/setup lint)/nvrtc/lib/libnvrtc.so.12")
    printf '%s\n' "$ptx" >$cuda/kernels.ptx
