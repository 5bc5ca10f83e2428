package server

import (
	"context"
	"encoding/binary"
	"math"
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

func (s *server) embeddings(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	refuseUnless(f, "dimensions")
	refuseUnless(f, "truncate_prompt_tokens")
	refuseUnless(f, "add_special_tokens", `true`)
	encoding := f.get("encoding_format")
	if f.has("encoding_format") && encoding.Str != "float" && encoding.Str != "base64" {
		f.reject("encoding_format", `"float" or "base64"`, encoding)
	}
	jobs, err := s.plainJobs(f, "input", job{api: Embeddings})
	if err != nil {
		return err
	}
	data, tokens := make([]map[string]any, len(jobs)), 0
	for i, j := range jobs {
		vector, err := s.embed(r.Context(), s.plan(r.Context(), j))
		if err != nil {
			return err
		}
		data[i], tokens = map[string]any{"object": "embedding", "index": i, "embedding": vector}, tokens+len(j.Prompt)
		if encoding.Str == "base64" { // which is how bytes are encoded
			data[i]["embedding"], _ = binary.Append(nil, binary.LittleEndian, vector) // It takes any float32.
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{
		"object": "list", "model": s.Name, "data": data, "usage": map[string]int{"prompt_tokens": tokens, "total_tokens": tokens},
	})
}

// embed returns the last token's final state, scaled to a length of 1, as embedding models that are decoders do.
func (s *server) embed(ctx context.Context, plan Plan) (vector []float32, err error) {
	err = s.Scheduler.Do(ctx, func(turn *scheduler.Turn) error {
		_, err := turn.Logits(ctx, scheduler.Query{Mode: plan.Mode, Input: model.Input{
			Tokens: plan.Prompt, LogitsFrom: len(plan.Prompt) - 1,
			Visit:     func(int, []float32) {}, // Finite logits show that the state is finite too.
			LastState: func(state []float32) { vector = state },
		}})
		return err
	})
	var squares float64
	for _, value := range vector {
		squares += float64(value) * float64(value) // The product is exact, so fusing it changes nothing.
	}
	for i := 0; i < len(vector) && squares > 0; i++ {
		vector[i] = float32(float64(vector[i]) / math.Sqrt(squares))
	}
	return vector, err
}
