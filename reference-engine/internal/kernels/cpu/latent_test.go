package cpu

import (
	"cmp"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// keysOnly returns a span over all of the given layers' keys.
func (r *rig) keysOnly(size int, layers ...[]float32) kernels.Span {
	GinkgoHelper()
	span := kernels.Span{Rows: len(layers[0]) / size}
	for range divideUp(span.Rows, kernels.PageLen) {
		p, err := r.NewPage(kernels.PageShape{Layers: len(layers), Heads: 1, HeadSize: size, KeysOnly: true})
		Expect(err).NotTo(HaveOccurred())
		spoil(p.(*page).floats)
		span.Pages = append(span.Pages, p)
	}
	for layer, keys := range layers {
		r.Store(r.holding(keys, size), r.holding(keys, size), layer, []kernels.Span{span})
	}
	return span
}

// starts returns the first kept values of each run of size.
func starts(values []float32, size, kept int) (all []float32) {
	for run := range slices.Chunk(values, size) {
		all = append(all, run[:kept]...)
	}
	return all
}

var _ = describeEachSet("Pages with only keys", func(r *rig) {
	DescribeTable("give the bits of pages whose values repeat the keys", func(length, heads, size, valueSize int) {
		t := r.text(length, heads, 1, size, 1)
		t.values = t.keys
		out := r.empty(length, heads*valueSize)
		r.Attend(out, r.holding(t.queries, heads*size), 0, t.softmax(r), []kernels.Span{r.keysOnly(size, t.keys)})
		expectEach(r.read(out), starts(r.attend(t, length), size, valueSize), sameBits)
	},
		Entry("over three pages", 270, 5, 10, 6),
		Entry("in DeepSeek's shape", 3, 128, 576, 512),
	)

	DescribeTable("attend to the best pools and the unfinished one, as if there were no other keys", func(poolLen, pools, indexHeads int) {
		const length, heads, size = 300, 2, 8
		t := r.text(length, heads, 1, size, 1)
		indexKeys, indexQueries, weights := r.normal(length*size, 1), r.normal(length*indexHeads*size, 1), r.normal(length*indexHeads, 1)
		span := r.keysOnly(size, t.keys, indexKeys)
		span.Selection = &kernels.Selection{PoolLen: poolLen, Pools: r.empty(length, pools)}
		out := r.empty(length, heads*size)
		r.Select(r.holding(indexQueries, indexHeads*size), r.holding(weights, indexHeads), 1, []kernels.Span{span})
		r.Attend(out, r.holding(t.queries, heads*size), 0, t.softmax(r), []kernels.Span{span})

		for _, row := range []int{0, (pools+1)*poolLen - 2, (pools+1)*poolLen - 1, length - 2, length - 1} {
			whole := (row + 1) / poolLen
			scores, best := make([]float64, whole), make([]int, whole)
			for pool := range whole {
				for head := row * indexHeads; head < (row+1)*indexHeads; head++ {
					product := 0.0
					for i, key := range indexKeys[((pool+1)*poolLen-1)*size:][:size] {
						product += float64(indexQueries[head*size+i]) * float64(key)
					}
					scores[pool] += float64(weights[head]) * max(0, product)
				}
				best[pool] = pool
			}
			slices.SortStableFunc(best, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
			seen := text{heads: heads, keyHeads: 1, size: size}
			for position := range row + 1 {
				if pool := position / poolLen; pool == whole || slices.Index(best, pool) < pools {
					seen.keys = append(seen.keys, t.keys[position*size:][:size]...)
					seen.queries = append(seen.queries, t.queries[row*heads*size:][:heads*size]...)
					seen.length++
				}
			}
			seen.values = seen.keys
			expectEach(r.read(out.Rows(row, row+1)), r.attend(seen, length)[(seen.length-1)*heads*size:], sameBits)
		}
	},
		Entry("of single positions, with more heads than a panel", 1, 140, 35),
		Entry("of five positions", 5, 30, 3),
		Entry("the earlier of equal scores", 1, 200, 1),
	)

	It("pool each element by the softmax of its gates", func() {
		const length, size, poolLen = 140, 6, 3
		keys, gates, bias := r.normal(length*size, 1), r.normal(length*size, 3), r.normal(poolLen*size, 1)
		out, want := r.empty(length, size), make([]float64, length*size)
		r.Pool(out, r.holding(bias, size), 0, 1, []kernels.Span{r.keysOnly(size, keys, gates)})
		for start := 0; start+poolLen <= length; start += poolLen {
			for i := range size {
				var sum, total float64
				for at := i; at < poolLen*size; at += size {
					weight := math.Exp(float64(gates[start*size+at]) + float64(bias[at]))
					sum, total = sum+weight, total+weight*float64(keys[start*size+at])
				}
				want[(start+poolLen-1)*size+i] = total / sum
			}
		}
		expectEach(r.read(out), want, within(0, 2e-6))
	})
})
