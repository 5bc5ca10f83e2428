package servers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

const (
	defaultContextLength = 1024
	defaultThreads       = 1
	modelName            = "under-test"
)

// Llama is a llama-server to start.
type Llama struct {
	Program       string   // the path of llama-server
	Weights       string   // a GGUF file
	ContextLength int      // default 1024
	Threads       int      // default 1
	Flags         []string // further arguments, such as --rope-freq-base 10000
}

// Start returns once the model is loaded. The context bounds only the start.
func (l Llama) Start(ctx context.Context) (*Server, error) {
	threads := strconv.Itoa(cmp.Or(l.Threads, defaultThreads))
	return start(ctx, recipe{
		name: "llama-server",
		command: func(string) launch.Command {
			return launch.Command{
				Words: append([]string{
					l.Program, "--model", l.Weights, "--host", host, "--port", launch.Port, "--threads", threads,
					"--ctx-size", strconv.Itoa(cmp.Or(l.ContextLength, defaultContextLength)),
				}, l.Flags...),
				// The BLAS library has a thread pool of its own.
				Env:       environment("OMP_NUM_THREADS="+threads, "MKL_NUM_THREADS="+threads),
				ReadyPath: "/health",
			}
		},
	})
}

// Ollama is an Ollama server to start, with a private home folder and one model.
type Ollama struct {
	Program       string            // the path of ollama
	Weights       string            // a GGUF file or a safetensors folder
	Modelfile     string            // the path of a Modelfile to build on, in place of Weights
	ContextLength int               // default 1024
	Threads       int               // default 1
	Parameters    map[string]string // Modelfile parameters, such as repeat_penalty: 1
}

// Start returns once the model is created and loaded. The context bounds only the start.
func (o Ollama) Start(ctx context.Context) (*Server, error) {
	return start(ctx, recipe{
		name: "Ollama",
		command: func(folder string) launch.Command {
			return launch.Command{Words: []string{o.Program, "serve"}, Env: o.environment(folder, host+":"+launch.Port), ReadyPath: "/"}
		},
		prepare: o.createModel,
	})
}

func (o Ollama) environment(folder, address string) []string {
	return environment(
		"HOME="+folder,
		"OLLAMA_MODELS="+filepath.Join(folder, "models"),
		"OLLAMA_HOST="+address,
		"OLLAMA_CONTEXT_LENGTH="+strconv.Itoa(cmp.Or(o.ContextLength, defaultContextLength)),
		"OLLAMA_KEEP_ALIVE=-1",
		"OLLAMA_NO_CLOUD=1",
	)
}

func (o Ollama) createModel(ctx context.Context, s *Server) error {
	modelfile, err := o.modelfile()
	if err != nil {
		return err
	}
	path := filepath.Join(s.folder, "Modelfile")
	if err := os.WriteFile(path, []byte(modelfile), 0o600); err != nil {
		return err
	}
	create := exec.CommandContext(ctx, o.Program, "create", modelName, "--file", path)
	create.Env = o.environment(s.folder, s.URL())
	if output, err := create.CombinedOutput(); err != nil {
		// Its reason is on the last line, after many redrawn progress bars.
		text := strings.TrimSpace(string(output))
		return fmt.Errorf("ollama create: %w: %q", err, text[strings.LastIndexByte(text, '\n')+1:])
	}
	// A request with no prompt loads the model.
	return s.post(ctx, "/api/generate", `{"model":"`+modelName+`"}`)
}

func (o Ollama) modelfile() (string, error) {
	source, err := filepath.Abs(cmp.Or(o.Modelfile, o.Weights))
	if err != nil {
		return "", err
	}
	// Ollama takes a path that does not exist for a model's name, and tries to download it.
	if _, err := os.Stat(source); err != nil {
		return "", err
	}
	base := "FROM " + source
	if o.Modelfile != "" {
		data, err := os.ReadFile(source)
		if err != nil {
			return "", err
		}
		base = strings.Replace(string(data), "FROM ./", "FROM "+filepath.Dir(source)+"/", 1)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nPARAMETER num_thread %d\n", base, cmp.Or(o.Threads, defaultThreads))
	for _, name := range slices.Sorted(maps.Keys(o.Parameters)) {
		fmt.Fprintf(&text, "PARAMETER %s %s\n", name, o.Parameters[name])
	}
	return text.String(), nil
}

// Engine is an `inferdiff serve` process to start.
type Engine struct {
	Program  string // the path of inferdiff
	Weights  string // a GGUF file or a safetensors folder
	Threads  int    // default 1
	CacheMiB int    // for prefixes; 0 keeps only the latest sequence, which bounds its memory
}

// Start returns once the model is loaded. The context bounds only the start.
func (e Engine) Start(ctx context.Context) (*Server, error) {
	return start(ctx, recipe{
		name: "inferdiff serve",
		command: func(string) launch.Command {
			return launch.Command{ReadyPath: "/health", Words: []string{
				e.Program, "serve", "--device", "cpu", "--weights", e.Weights, "--port", launch.Port,
				"--threads", strconv.Itoa(cmp.Or(e.Threads, defaultThreads)), "--cache-mib", strconv.Itoa(e.CacheMiB),
			}}
		},
	})
}

// PyTorch is a tools/bench_pytorch.py process to start.
type PyTorch struct {
	Python  string // the path of a Python that has PyTorch and transformers
	Script  string // the path of bench_pytorch.py
	Weights string // a GGUF file
	Threads int    // default 1
}

// Start returns once the model is built. The context bounds only the start.
func (p PyTorch) Start(ctx context.Context) (*Server, error) {
	return start(ctx, recipe{
		name: "PyTorch",
		command: func(string) launch.Command {
			return launch.Command{ReadyPath: "/", Env: environment("HF_HUB_OFFLINE=1"), Words: []string{
				p.Python, p.Script, p.Weights, "--port", launch.Port, "--threads", strconv.Itoa(cmp.Or(p.Threads, defaultThreads)),
			}}
		},
	})
}
