package servers

import (
	"context"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

// MLX is an mlx-lm server to start. It loads the folder that a request names as its model.
type MLX struct {
	Program string // the path of mlx_lm.server
}

// Start returns once the server answers. The context bounds only the start.
func (m MLX) Start(ctx context.Context) (*Server, error) {
	return start(ctx, recipe{
		name: "mlx-lm",
		command: func(string) launch.Command {
			return launch.Command{
				Words:     []string{m.Program, "--host", host, "--port", launch.Port},
				Env:       environment("OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "HF_HUB_OFFLINE=1"),
				ReadyPath: "/health",
			}
		},
	})
}
