// Package probe compares a back end with another, operation by operation and bit for bit. The same probes are a GPU's
// self-check at start-up, the specs of the drivers, and the first step of "inferdiff gpu-check".
package probe

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Probe runs some operations on fixed inputs.
type Probe struct {
	Name string
	run  func(*bench)
}

// Quick returns probes that use every kernel and way of storing weights once, on small shapes with ragged edges.
func Quick() []Probe {
	return slices.Concat(rowProbes(3, 300), weightProbes(), []Probe{
		dispatch(5, 300),
		quantizedInputs(2, 300),
		linear(quant.BF16, 35, 37, 267),
		narrowLinear(quant.Q8_0, 2, 5, 64),
		narrowLinear(quant.Q2_K, 2, 2, 256),
		attention(attentionCase{heads: 1, group: 1, headSize: 6, spans: []kernels.Span{{Position: 123, Rows: 9}, tree(126, 1, 5)}, sinks: true}),
		quickLatent(),
		summary(3, 300, 5),
	}, recurrentProbes(5, kernels.DeltaShape{KeyHeads: 2, ValueHeads: 4, KeySize: 3, ValueSize: 5}))
}

// All returns Quick and the probes that reach the other paths of the kernels.
func All() []Probe {
	return slices.Concat(Quick(), rowProbes(70, 1031), linearProbes(), narrowProbes(), attentionProbes(),
		recurrentProbes(9, kernels.DeltaShape{KeyHeads: 2, ValueHeads: 6, KeySize: 19, ValueSize: 44}),
		[]Probe{summary(9, 5000, 256), summary(2, 67, 256), summary(2, 1, 0)})
}

// Large returns probes that keep a whole GPU busy, as a race may need. One matrix is too large to widen at once.
func Large() []Probe {
	return slices.Concat(rowProbes(2048, 2048), []Probe{
		dispatch(2048, 2049),
		linear(quant.Q8_0, 40, 16500, 2048),
		narrowLinear(quant.Q4_K, 1024, 1025, 512),
		linear(quant.BF16, 2048, 2049, 1024),
		attention(attentionCase{heads: 2, group: 2, headSize: 128, spans: []kernels.Span{{Position: 3000, Rows: 1000}, tree(8000, 1, 32)}}),
		latent(latentCase{16, kernels.MaxHeadSize, 512, 32, 2048, 1, []kernels.Span{{Position: 2030, Rows: 40}, tree(5000, 1, 8)}, false}),
		quantizedInputs(512, 2048),
		summary(300, 49152, 16),
	}, recurrentProbes(300, kernels.DeltaShape{KeyHeads: 16, ValueHeads: 32, KeySize: kernels.MaxDeltaKeySize, ValueSize: 128}))
}

// Compare runs the probe on both back ends, and fails at the first value whose bits differ. What it allocates stays
// until they are closed.
func (p Probe) Compare(tested, trusted kernels.Backend) error {
	got, err := p.results(tested)
	if err != nil {
		return err
	}
	want, err := p.results(trusted)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("%w: in %s, %s gives %d values, and %s gives %d",
			kernels.ErrBackend, p.Name, tested.Name(), len(got), trusted.Name(), len(want))
	}
	for i := range want {
		// Processors differ in which NaN they make.
		if math.Float32bits(got[i]) != math.Float32bits(want[i]) && !(isNaN(got[i]) && isNaN(want[i])) {
			return fmt.Errorf("%w: in %s, value %d is %x on %s, but %x on %s",
				kernels.ErrBackend, p.Name, i, got[i], tested.Name(), want[i], trusted.Name())
		}
	}
	return nil
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

// bench is a back end with a source of inputs and a record of outputs.
type bench struct {
	kernels.Backend
	random  *rand.Rand
	results []float32
}

// failure carries a back end's error out of a probe.
type failure struct{ error }

func (p Probe) results(backend kernels.Backend) (results []float32, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("%w (in %s)", cause.error, p.Name)
		default:
			panic(cause)
		}
	}()
	b := &bench{Backend: backend, random: rand.New(rand.NewPCG(1, 2))}
	p.run(b)
	return b.results, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

func (b *bench) noise(count int, limit float32) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = (2*b.random.Float32() - 1) * limit
	}
	return values
}

// holding returns a view that does not start where its memory does.
func (b *bench) holding(values []float32, width int) kernels.Buffer {
	rows := len(values) / width
	buffer := must(b.NewBuffer(rows+1, width)).Rows(1, rows+1)
	b.Upload(buffer, values)
	return buffer
}

func (b *bench) noisy(rows, width int, limit float32) kernels.Buffer {
	return b.holding(b.noise(rows*width, limit), width)
}

// spoiled returns a buffer of NaN, in which a value that is not written shows.
func (b *bench) spoiled(rows, width int) kernels.Buffer {
	return b.holding(slices.Repeat([]float32{float32(math.NaN())}, rows*width), width)
}

func (b *bench) record(buffer kernels.Buffer) {
	values := make([]float32, buffer.Len()*buffer.Width())
	b.results = append(b.results, must(values, b.Download(values, buffer))...)
}
