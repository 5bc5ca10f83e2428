// Package kernels is the boundary between a model and the hardware that runs it.
//
// A back end owns all memory, behind opaque handles, so a whole forward pass can stay on a device. Every back end must
// give the same bits, however rows are batched and work is divided: each operation below states its arithmetic, and
// reference-engine/internal/kernels/README.md gives the whole of it. All of it is float32, rounded to nearest even, with subnormals kept.
package kernels

import (
	"errors"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// The order of summation. Changing any of these changes the logits' bits, and with them every saved baseline.
const (
	// SumBlock is the number of products in one chain of fused multiply-adds in Linear.
	SumBlock = 256
	// PageLen is the number of positions in a Page, which is also the block of keys that Attend sums at a time.
	PageLen = 128
	// Lanes is the width of a lane sum: element i goes to running sum i mod Lanes, and the upper half of the sums is
	// then added to the lower half until one is left.
	Lanes = 16
)

// MaxHeadSize bounds the working memory of Attend. It is the size of DeepSeek's latent key.
const MaxHeadSize = 576

// ErrBackend marks failures of the machine, such as a missing instruction set or too little memory.
var ErrBackend = errors.New("the back end cannot run")

// Backend runs the operations of a transformer, one call at a time and in the order given. It may queue them: only
// Download waits for results, so only Download reports their failure. Shapes that disagree are a bug in the caller.
type Backend interface {
	Dispatcher
	InputQuantizer
	Narrower
	Gauge
	StateAllocator
	Recurrent
	Streams

	// Name describes the hardware in use, such as "cpu (avx2, 2 threads)".
	Name() string
	// Close frees every Buffer, Matrix and Page.
	Close()

	// NewBuffer allocates rows × width values.
	NewBuffer(rows, width int) (Buffer, error)
	// NewMatrix loads weights, keeping their stored precision.
	NewMatrix(source MatrixSource) (Matrix, error)
	// NewPage allocates room for the keys and values of PageLen positions.
	NewPage(shape PageShape) (Page, error)

	// CopyPage sets dst to src, which has the same shape.
	CopyPage(dst, src Page)
	// CopySlot copies the keys and values of every layer from one slot of a sequence's pages to another.
	CopySlot(pages []Page, to, from int)
	// Upload fills dst from values, row after row.
	Upload(dst Buffer, values []float32)
	// Download copies src to values, row after row.
	Download(values []float32, src Buffer) error

	// Embed sets row i of out to row tokens[i] of table.
	Embed(out Buffer, table Matrix, tokens []int32)
	// Normalize applies RMSNorm to each run of weight.Width() values: (x × (1 / sqrt(s/n + epsilon))) × weight, where s
	// is the lane sum of the rounded squares. out may be in.
	Normalize(out, in, weight Buffer, epsilon float32)
	// Linear sets out to in × weightsᵀ + bias. Each output starts from its bias, or +0 if bias is nil. For each block
	// of SumBlock inputs in turn, it adds a chain of fused multiply-adds that runs from +0 through the block in order.
	Linear(out, in Buffer, weights Matrix, bias Buffer)
	// Hadamard multiplies each run of size values, a power of two up to 512, by the orthonormal Hadamard matrix, which is its own
	// inverse. Pairs 1, 2, 4... apart become their sum and difference, and last each value is multiplied by 1/sqrt(size).
	Hadamard(x Buffer, size int)
	// Store writes each row of keys and values to its slot in the given layer of its span's pages.
	Store(keys, values Buffer, layer int, spans []Span)
	// Attend lets each row of queries attend to the positions that its span lets it see. Each PageLen positions are
	// summed by themselves, relative to a power of two near their largest weight, and those sums are merged in order.
	// The order is that of positions, not of slots, so a node of a tree gets the bits that it would get in a chain.
	Attend(out, queries Buffer, layer int, softmax Softmax, spans []Span)
	Indexer
	Rowwise
	// Add adds src to dst.
	Add(dst, src Buffer)
	// Scale multiplies each value of x by factor.
	Scale(x Buffer, factor float32)
	// Round sets dst, which may be src, to the values that src would have after a trip through format.
	Round(dst, src Buffer, format Format)
}

// Buffer is a matrix of float32 values, with one row per token.
type Buffer interface {
	// Len returns the number of rows.
	Len() int
	// Width returns the number of values in a row.
	Width() int
	// Rows returns a view of rows [from, to).
	Rows(from, to int) Buffer
}

// Matrix holds the weights of a linear layer or an embedding.
type Matrix interface {
	// Type returns the precision in which the weights are stored.
	Type() *quant.Type
	// Free gives the memory back. It counts as an operation of the back end.
	Free()
}

// MatrixSource streams weights to NewMatrix.
type MatrixSource struct {
	Type          *quant.Type
	Rows, Columns int // outputs and inputs
	// ReadRows fills dst with whole rows in the file's encoding, starting at first. It may be called concurrently.
	ReadRows func(dst []byte, first int) error
}

// Page holds keys and values for PageLen consecutive slots of a sequence, in every layer.
type Page interface {
	// Free gives the memory back. It is safe at any time that no operation uses the page, even after Close.
	Free()
}

// PageShape describes what a Page holds per position.
type PageShape struct {
	Layers, Heads, HeadSize int
	// KeysOnly pages have one head, and Store is given their keys twice. Attend takes as a value the start of the key, as
	// much of it as its output has room for. Only they can have a Selection.
	KeysOnly bool
}

// Format is a precision that Round can imitate.
type Format int

// The formats. The int8 ones scale each block of a row so that its largest magnitude becomes 127.
const (
	Float32      Format = iota // changes nothing
	Float16                    // IEEE half precision
	BFloat16                   // the upper half of a float32
	Int8Block32                // blocks of 32 with a float16 scale: GGML's Q8_0
	Int8Block256               // blocks of 256 with a float32 scale: GGML's Q8_K
	Int4Block32                // blocks of 32 with a float16 scale that takes the extreme value to -8: GGML's Q4_0
	Float8                     // E4M3, with no largest value
)
