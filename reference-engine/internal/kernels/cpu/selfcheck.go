package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// selfCheck runs every routine of an instruction set beside its portable twin. A reference that is silently wrong on
// some processor or emulator would blame the servers that it judges.
func selfCheck(set instructionSet) error {
	for _, probe := range probes() {
		got, want := probe.run(set.routines), probe.run(portable{})
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
			return fmt.Errorf("%w: on this machine the %s code disagrees with the portable code in %s; set %s to choose another instruction set",
				kernels.ErrBackend, set.name, probe.name, instructionSetVariable)
		}
	}
	return nil
}

// probe runs routines on fixed inputs, and returns everything that they wrote.
type probe struct {
	name string
	run  func(routines) []float32
}

func probes() []probe {
	all := []probe{
		{"multiply", probeMultiply}, {"the elementwise routines", probeElementwise}, {"the delta rule", probeDelta}, {"the forms of weights", probeForms},
		{"attention", probeAttention}, {"the scans of logits", probeLogits},
		{"rounding", probeRounding}, {"products of integers", probeIntegers},
	}
	for weightType, e := range encodings() {
		all = append(all, probe{weightType.String() + " weights", func(r routines) []float32 { return probeTile(r, weightType, e) }})
	}
	return all
}

// noise returns the same values in [-limit, limit) on every call with the same count.
func noise(count int, limit float32) []float32 {
	source, values := rand.NewPCG(uint64(count), 0), make([]float32, count)
	for i := range values {
		values[i] = float32(int32(source.Uint64())) * 0x1p-31 * limit
	}
	return values
}

func probeMultiply(r routines) []float32 {
	const depth = 7
	var results []float32
	for _, rows := range []int{25, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11} { // together these use every size of register tile
		out := strided{noise(rows*panelWidth, 1), panelWidth}
		r.multiply(product{
			rows: rows, depth: depth, base: out, out: out,
			left:  strided{noise(rows*depth, 1), depth},
			panel: strided{noise(depth*panelWidth, 1), depth * stripWidth},
		})
		results = append(results, out.values...)
	}
	return results
}

func probeElementwise(r routines) []float32 {
	scores, gates, totals := noise(kernels.PageLen, 200), noise(64, 60), noise(48, 1)
	exponent, sum := r.weigh(scores, 0.18)
	r.gate(gates, noise(65, 1))
	r.merge(totals, noise(49, 1)[:48], 0.25, 1)
	head := noise(96, 3)
	r.rotate(head[:48], head[48:], noise(48, 1), noise(50, 1))
	r.rescale(head, head, noise(96, 2), 0.37)
	return slices.Concat(scores, gates, totals, head, []float32{exponent, sum, r.sumSquares(head)})
}

func probeTile(r routines, weightType *quant.Type, e *encoding) []float32 {
	t := tile{encoding: e, depth: max(64, weightType.BlockLen())}
	t.bytes = make([]byte, e.tileBytes(t.depth))
	source := rand.NewPCG(uint64(len(t.bytes)), 0)
	for i := range t.halves() {
		t.halves()[i] = uint16(source.Uint64())
		if e.header == noHeader || 2*i < e.headerBytes(t.depth) {
			t.halves()[i] &^= 0x4000 // keeps every kind of float finite
		}
	}
	widened, scales, sums := new(widenedPanel), new(groupScales), noise(panelWidth, 1)
	r.widen(widened, t, scales)
	r.dot(sums, noise(t.depth, 1), t, scales)
	four := strided{noise(4*panelWidth, 1), panelWidth}
	r.dotFour(four, noise(t.depth, 1), t, 0, new([4]groupScales))
	results := slices.Concat(sums, widened[:], four.values)
	for rows := 2; rows <= mostFewRows && e.header == noHeader; rows++ {
		t.depth = 3
		few, x := strided{noise(rows*panelWidth, 1), panelWidth}, strided{noise(rows*t.depth, 1), t.depth}
		if !r.dotFew(few, x, rows, t) {
			for row := range rows {
				r.dot(few.fromRow(row).values, x.fromRow(row).values, t, scales)
			}
		}
		results = append(results, few.values...)
	}
	return results
}

// probeAttention crosses the end of a page, with batches of each width that columnRoutines have.
func probeAttention(r routines) (results []float32) {
	const size, most = 5, attentionRows
	p := &page{PageShape: kernels.PageShape{Layers: 1, Heads: 1, HeadSize: size}}
	p.floats = noise(p.headOffset(1, 0), 4)
	queries, thread := &buffer{strided{noise(most*size, 4), size}, most, size}, new(scratch)
	a := attention{
		routines: r, queries: queries, scale: 1, headSize: size, valueSize: size, paddedSize: panelWidth, group: 1,
		span: kernels.Span{Pages: []kernels.Page{p, p}, Position: kernels.PageLen - 8, Rows: most, Window: 20},
	}
	for _, rows := range []int{most, 32, 16} {
		a.out = &buffer{strided{make([]float32, rows*size), size}, rows, size}
		a.attend(thread, 0, 0, rows)
		results = append(results, a.out.values...)
	}
	return results
}

func probeLogits(r routines) []float32 {
	logits := noise(100, 20)
	largest, _ := r.logits().findLargest(logits)
	sum := r.logits().sumExp2(logits, largest-1, math.Log2E)
	return []float32{largest, float32(sum), float32(sum - float64(float32(sum)))}
}

func probeForms(r routines) (results []float32) {
	const groups, groupLen, rows = 2, runLen, 2 * runLen
	bytes, source := make([]byte, 4*rows*panelWidth), rand.NewPCG(1, 2)
	for i := range bytes {
		bytes[i] = byte(source.Uint64())
	}
	for bits := 1; bits <= 6; bits++ {
		var levels [rows * panelWidth]byte
		r.expand(levels[:], bytes, bits, (*levelTable)(bytes[100:]))
		for _, level := range levels {
			results = append(results, float32(level))
		}
	}
	scales, offsets := strided{noise(groups*panelWidth, 1), panelWidth}, strided{noise(groups*panelWidth+1, 1), panelWidth}
	for number := quant.Uint8; number <= quant.Float32; number++ {
		if number == quant.Float16 {
			for i := 1; i < len(bytes); i += 2 {
				bytes[i] &^= 0x40 // keeps the wider floats finite
			}
		}
		from, widened := scaledRows{number, bytes, groups, groupLen, scales, offsets}, make([]float32, rows*panelWidth)
		r.widenRows(rowsOut{widened, stripWidth, rows * stripWidth}, from)
		if number.Size() == 1 {
			sums := noise(panelWidth, 1)
			r.dotRows(sums, noise(rows, 1), from)
			results = append(results, sums...)
		}
		results = append(results, widened...)
	}
	return results
}
