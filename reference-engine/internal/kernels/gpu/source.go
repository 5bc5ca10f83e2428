package gpu

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// The shapes that the host and the kernels must agree on. The kernels' inner indices assume these values.
const (
	step          = 8   // inputs widened at a time, to which rows are padded
	panel         = 32  // rows of a matrix that are interleaved
	tile          = 128 // rows and outputs in a group of linear_tiles
	fewRows       = 4   // rows in a group of linear_rows
	integerTile   = 64  // rows and outputs in a group of linear_integers
	queryTile     = 64  // queries in a group of attend_tile
	linearThreads = 256
	rowThreads    = 256 // also the longest block of a Format, and half of the longest Hadamard transform
	answerHeader  = 8   // words
)

//go:embed source
var sourceFiles embed.FS

// Source returns the kernels as one text, which compiles as OpenCL C and as CUDA C++.
func Source() string {
	var text strings.Builder
	define := func(name string, value int) { fmt.Fprintf(&text, "#define %s %d\n", name, value) }
	define("SUM_BLOCK", kernels.SumBlock)
	define("PAGE_LEN", kernels.PageLen)
	define("LANES", kernels.Lanes)
	define("MAX_HEAD_SIZE", kernels.MaxHeadSize)
	define("FORMAT_FLOAT16", int(kernels.Float16))
	define("FORMAT_BFLOAT16", int(kernels.BFloat16))
	define("FORMAT_FLOAT8", int(kernels.Float8))
	define("FORMAT_INT8_BLOCK256", int(kernels.Int8Block256))
	define("FORMAT_INT4_BLOCK32", int(kernels.Int4Block32))
	define("DELTA_STRIP", kernels.DeltaStrip)
	define("MAX_DELTA_KEY_SIZE", kernels.MaxDeltaKeySize)
	define("MAX_STREAMS", kernels.MaxStreams)
	define("STEP", step)
	define("PANEL", panel)
	define("TILE", tile)
	define("FEW_ROWS", fewRows)
	define("INTEGER_TILE", integerTile)
	define("QUERY_TILE", queryTile)
	define("LINEAR_THREADS", linearThreads)
	define("ROW_THREADS", rowThreads)
	define("ANSWER_HEADER", answerHeader)
	define("NUMBER_UINT8", int(quant.Uint8))
	define("NUMBER_INT8", int(quant.Int8))
	define("NUMBER_FLOAT16", int(quant.Float16))
	define("NUMBER_BFLOAT16", int(quant.BFloat16))
	define("NUMBER_FLOAT32", int(quant.Float32))
	define("TYPE_WITH_FORM", typeNumber(nil))
	for _, weightType := range weightTypes {
		define("TYPE_"+weightType.String(), typeNumber(weightType))
	}
	for _, name := range []string{"common.cl", "weights.cl", "linear.cl", "rows.cl", "inputs.cl", "integers.cl", "recurrent.cl", "streams.cl", "experts.cl", "attention.cl", "summary.cl", "indexer.cl"} {
		file, _ := sourceFiles.ReadFile("source/" + name) // A missing one shows when the kernels are compiled.
		fmt.Fprintf(&text, "#line 1 %q\n%s", name, file)
	}
	return text.String()
}

func typeNumber(weightType *quant.Type) int { return 1 + slices.Index(weightTypes, weightType) }

// weightTypes are those that weights.cl reads in the file's encoding. Every other has a form.
var weightTypes = []*quant.Type{
	quant.F32, quant.F16, quant.BF16,
	quant.Q8_0, quant.Q4_0, quant.Q4_1, quant.Q5_0, quant.Q5_1,
	quant.Q4_K, quant.Q5_K, quant.Q6_K,
}
