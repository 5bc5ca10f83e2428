package gpu

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// scoresAtOnce bounds the memory of Select, unless one row needs more.
const scoresAtOnce = 16 << 20

func (b *backend) Pool(out, bias kernels.Buffer, keyLayer, gateLayer int, spans []kernels.Span) {
	plan, held := planAttention(spans, false), spans[0].Pages[0].(*page)
	jobs := plan.write(plan.singles)
	b.launch("pool_keys", across(out.Width(), len(plan.singles)),
		out, bias, bias.Len(), held.layer(keyLayer), held.layers[gateLayer], b.send(&b.indexerJobs, plan.words), jobs)
}

func (b *backend) Select(queries, weights kernels.Buffer, layer int, spans []kernels.Span) {
	plan := planAttention(spans, false)
	selecting := slices.DeleteFunc(plan.singles, func(j job) bool { return j.skipped == 0 })
	if len(selecting) == 0 {
		return
	}
	selection, stride := spans[0].Selection, 0
	for _, j := range selecting {
		stride = max(stride, roundUp(selection.Pools.Width()+j.skipped/selection.PoolLen, rowThreads))
	}
	jobs, rowsAtOnce := plan.write(selecting), min(len(selecting), max(1, scoresAtOnce/stride))
	b.failure = cmp.Or(b.failure, b.reserve(&b.indexScores, "the indexer's scores", roundUp(4*rowsAtOnce*stride, 1<<20)))
	table, cache := b.send(&b.indexerJobs, plan.words), spans[0].Pages[0].(*page).layer(layer)
	for first := 0; first < len(selecting); first += rowsAtOnce {
		b.launch("select_pools", Grid{1, min(rowsAtOnce, len(selecting)-first), rowThreads}, queries, weights, weights.Width(), cache,
			table, jobs+first*jobWords, selection.Pools.(*buffer).memory, selection.Pools.Width(), selection.PoolLen, b.indexScores, stride)
	}
}

func (b *backend) Standardize(x, weight, bias kernels.Buffer, epsilon float32) {
	b.launch("standardize", across(x.Len(), 1), x, weight, bias, x.Len(), x.Width(), epsilon)
}
