package cpu

import (
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// text is one sequence's input to attention, each part laid out [position][head][element].
type text struct {
	length, heads, keyHeads, size int
	queries, keys, values         []float32
	window                        int
	sinks                         []float32
}

func (t text) softmax(r *rig) kernels.Softmax {
	softmax := kernels.Softmax{Scale: 1 / math.Sqrt(float64(t.size))}
	if t.sinks != nil {
		softmax.Sinks = r.holding(t.sinks, t.heads)
	}
	return softmax
}

func (r *rig) text(length, heads, keyHeads, size int, deviation float64) text {
	return text{
		length, heads, keyHeads, size,
		r.normal(length*heads*size, deviation), r.normal(length*keyHeads*size, 1), r.normal(length*keyHeads*size, 1), 0, nil,
	}
}

// textbook is causal softmax attention in float64.
func (t text) textbook() []float64 {
	out := make([]float64, len(t.queries))
	for query := range t.length * t.heads {
		scores, keyHead := make([]float64, query/t.heads+1), query%t.heads/(t.heads/t.keyHeads)
		for key := range scores {
			for i := range t.size {
				scores[key] += float64(t.queries[query*t.size+i]) * float64(t.keys[(key*t.keyHeads+keyHead)*t.size+i])
			}
		}
		for key := 0; t.window > 0 && key < len(scores)-t.window; key++ {
			scores[key] = math.Inf(-1)
		}
		largest, sum := slices.Max(scores), 0.0
		if t.sinks != nil {
			sum = math.Exp(float64(t.sinks[query%t.heads]) - largest/math.Sqrt(float64(t.size)))
		}
		for key, score := range scores {
			scores[key] = math.Exp((score - largest) / math.Sqrt(float64(t.size)))
			sum += scores[key]
		}
		for key, weight := range scores {
			for i := range t.size {
				out[query*t.size+i] += weight / sum * float64(t.values[(key*t.keyHeads+keyHead)*t.size+i])
			}
		}
	}
	return out
}

// pages returns room for t in two layers, full of NaN.
func (r *rig) pages(t text) []kernels.Page {
	GinkgoHelper()
	var pages []kernels.Page
	for range divideUp(t.length, kernels.PageLen) {
		p, err := r.NewPage(kernels.PageShape{Layers: 2, Heads: t.keyHeads, HeadSize: t.size})
		Expect(err).NotTo(HaveOccurred())
		spoil(p.(*page).floats)
		pages = append(pages, p)
	}
	return pages
}

// attend runs t through the back end, step positions at a time.
func (r *rig) attend(t text, step int) []float32 {
	width, keyWidth, pages := t.heads*t.size, t.keyHeads*t.size, r.pages(t)
	out, queries := r.empty(t.length, width), r.holding(t.queries, width)
	keys, values := r.holding(t.keys, keyWidth), r.holding(t.values, keyWidth)
	for from := 0; from < t.length; from += step {
		to := min(from+step, t.length)
		spans := []kernels.Span{{Pages: pages, Position: from, Rows: to - from, Window: t.window}}
		r.Store(keys.Rows(from, to), values.Rows(from, to), 1, spans)
		r.Attend(out.Rows(from, to), queries.Rows(from, to), 1, t.softmax(r), spans)
	}
	return r.read(out)
}

var _ = describeEachSet("Attention", func(r *rig) {
	DescribeTable("is the textbook's, with the portable code's bits however it is divided",
		func(length, heads, keyHeads, size int, deviation float64) {
			t := r.text(length, heads, keyHeads, size, deviation)
			whole := newRig("portable", 1).attend(t, length)
			expectEach(whole, t.textbook(), within(0, 3e-6*deviation))
			for _, step := range []int{1, 13, 29, 37} {
				expectEach(r.attend(t, step), whole, sameBits)
			}
		},
		Entry("over three pages", 270, 1, 1, 16, 1.0),
		Entry("with groups that straddle a batch of queries", 140, 10, 2, 6, 3.0),
		Entry("with scores so far apart that whole pages vanish", 270, 1, 1, 2, 100.0),
		Entry("with a head that is not a whole number of panels", 35, 2, 1, 80, 1.0),
		Entry("with the largest head", 20, 2, 2, kernels.MaxHeadSize, 1.0),
	)

	DescribeTable("sees only its window, however it is divided", func(window int) {
		t := r.text(300, 2, 1, 8, 1)
		t.window = window
		whole := r.attend(t, t.length)
		expectEach(whole, t.textbook(), within(0, 3e-6))
		expectEach(r.attend(t, 1), whole, sameBits)
	}, EntryDescription("of %d"), Entry(nil, 1), Entry(nil, 20), Entry(nil, 128), Entry(nil, 150))

	It("gives each head's sink its share of the weights", func() {
		t := r.text(140, 6, 2, 8, 1)
		t.sinks, t.window = []float32{-80, -2, 0, 1.5, 6, 80}, 130
		whole := newRig("portable", 1).attend(t, t.length)
		expectEach(whole, t.textbook(), within(0, 3e-6))
		expectEach(r.attend(t, 9), whole, sameBits)
	})

	It("keeps the sequences of one batch apart", func() {
		a, b := r.text(20, 4, 2, 8, 1), r.text(33, 4, 2, 8, 1)
		spans := []kernels.Span{{Pages: r.pages(a), Rows: a.length}, {Pages: r.pages(b), Rows: b.length}}
		out := r.empty(a.length+b.length, 32)
		r.Store(r.holding(slices.Concat(a.keys, b.keys), 16), r.holding(slices.Concat(a.values, b.values), 16), 0, spans)
		r.Attend(out, r.holding(slices.Concat(a.queries, b.queries), 32), 0, a.softmax(r), spans)
		expectEach(r.read(out), slices.Concat(r.attend(a, 99), r.attend(b, 99)), sameBits)
	})

	It("does not hide a key that is NaN", func() {
		t := r.text(140, 1, 1, 2, 1)
		t.keys[2*50] = float32(math.NaN())
		for i, x := range r.attend(t, 140) {
			Expect(math.IsNaN(float64(x))).To(Equal(i >= 2*50), "value %d", i)
		}
	})
})
