package main

import (
	"math"
	"math/rand/v2"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// The canary's shape.
const layers, queryHeads, keyValueHeads, headSize = 4, 4, 2, 64

// attending runs causal attention over a text of random keys and values, in the batches that a prefill uses.
func attending(backend kernels.Backend, tokens int) (workload, error) {
	var queries, out, keys, values kernels.Buffer
	for buffer, heads := range map[*kernels.Buffer]int{&queries: queryHeads, &out: queryHeads, &keys: keyValueHeads, &values: keyValueHeads} {
		var err error
		if *buffer, err = randomBatch(backend, heads*headSize); err != nil {
			return nil, err
		}
	}
	var pages []kernels.Page
	for len(pages)*kernels.PageLen < tokens {
		page, err := backend.NewPage(kernels.PageShape{Layers: layers, Heads: keyValueHeads, HeadSize: headSize})
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
	}
	eachBatch := func(work func(rows, layer int, spans []kernels.Span)) {
		for position := 0; position < tokens; position += model.BatchRows {
			rows := min(model.BatchRows, tokens-position)
			for layer := range layers {
				work(rows, layer, []kernels.Span{{Pages: pages, Position: position, Rows: rows}})
			}
		}
	}

	eachBatch(func(rows, layer int, spans []kernels.Span) {
		backend.Store(keys.Rows(0, rows), values.Rows(0, rows), layer, spans)
	})
	return func() float64 {
		eachBatch(func(rows, layer int, spans []kernels.Span) {
			backend.Attend(out.Rows(0, rows), queries.Rows(0, rows), layer, kernels.Softmax{Scale: 1 / math.Sqrt(headSize)}, spans)
		})
		// Each element of a query meets each visible key and value, in a multiplication and an addition.
		pairs := float64(tokens) * float64(tokens+1) / 2
		return 4 * layers * queryHeads * headSize * pairs
	}, nil
}

func randomBatch(backend kernels.Backend, width int) (kernels.Buffer, error) {
	buffer, err := backend.NewBuffer(model.BatchRows, width)
	if err != nil {
		return nil, err
	}
	values := make([]float32, model.BatchRows*width)
	for i := range values {
		values[i] = float32(rand.NormFloat64())
	}
	backend.Upload(buffer, values)
	return buffer, nil
}
