package server

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
)

const (
	defaultScoreTop    = 16
	maxScoreList       = 256 // for top, and for each list in watch
	minTailTemperature = 1e-6
)

type scoredPosition struct {
	Token    scoredToken   `json:"token"`
	Tail     float64       `json:"tail"`
	LogTotal float32       `json:"log_total"`
	Top      []scoredToken `json:"top"`
	Watch    []scoredToken `json:"watch"`
}

type scoredToken struct {
	ID      int32    `json:"id"`
	Logprob float32  `json:"logprob"`
	Control *float32 `json:"control,omitempty"`
}

func (s *server) score(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	request := s.readScoreRequest(f)
	if f.err != nil {
		return f.err
	}
	results, err := s.scoreAll(r.Context(), []score.Request{request})
	if err != nil {
		return err
	}
	pieces, err := encodePositions(results[0], request)
	if err == nil {
		writePieces(w, http.StatusOK, pieces...)
	}
	return err
}

// encodePositions encodes a few at a time. All at once, they would take several times the reply's size while the cache is at its fullest.
func encodePositions(result score.Result, request score.Request) ([][]byte, error) {
	const perPiece = 32
	pieces := [][]byte{[]byte(`{"positions":[`)}
	for some := range slices.Chunk(result.Positions, perPiece) {
		list, err := encode(spellPositions(some, request.HasControl()))
		if err != nil {
			return nil, err
		}
		// The brackets go, and a comma joins the piece to the one before.
		if list[0] = ','; len(pieces) == 1 {
			list = list[1:]
		}
		pieces = append(pieces, bytes.TrimSuffix(list, []byte("]\n")))
	}
	return append(pieces, []byte("]}\n")), result.Err
}

func (s *server) readScoreRequest(f *fields) score.Request {
	request := score.Request{
		Prompt:      f.tokens("prompt", f.get("prompt"), s.Info.VocabSize),
		Tokens:      f.tokens("tokens", f.get("tokens"), s.Info.VocabSize),
		Top:         f.integer("top", defaultScoreTop, 0, maxScoreList),
		Temperature: f.number("temperature", 1, minTailTemperature, maxTemperature),
		Control:     model.Mode{Rounding: readControl(f), Cache: readCacheType(f, "control_kv"), Weights: readQuantization(f, "control_weights")},
		Mode: model.Mode{
			Cache: readCacheType(f, "kv"), Weights: readQuantization(f, "weights"), Settings: readSettings(f), Window: f.integer("window", 0, 1, math.MaxInt32),
			Rope: model.Rope{Base: f.number("rope_base", 0, 2, 1e12), Scale: f.number("rope_scale", 0, 1.0/1024, 64)},
		},
	}
	if request.HasControl() {
		control := &request.Control
		control.Cache, control.Window, control.Rope = cmp.Or(control.Cache, request.Mode.Cache), request.Mode.Window, request.Mode.Rope
		control.Weights, control.Settings = cmp.Or(control.Weights, request.Mode.Weights), request.Mode.Settings
	}
	if len(request.Prompt) == 0 {
		f.fail(badField("prompt", "invalid_value", "prompt must give at least one token"))
	}
	// The last token is scored but never fed to the model.
	if needed := len(request.Prompt) + len(request.Tokens) - 1; needed > s.Info.ContextLength {
		f.fail(contextExceeded("tokens", needed, s.Info.ContextLength))
	}
	request.Watch = s.readWatch(f, len(request.Tokens))
	return request
}

func (s *server) readWatch(f *fields, positions int) [][]int32 {
	value := f.get("watch")
	if value.Type == gjson.Null {
		return nil
	}
	if count := int(value.Get("#").Int()); !value.IsArray() || (count != 0 && count != positions) {
		f.reject("watch", fmt.Sprintf("%d lists of ids, one for each of tokens", positions), value)
		return nil
	}
	var watch [][]int32
	for _, item := range value.ForEach {
		name := fmt.Sprintf("watch[%d]", len(watch))
		var ids []int32
		if item.Type != gjson.Null {
			ids = f.tokens(name, item, s.Info.VocabSize)
		}
		if len(ids) > maxScoreList {
			f.reject(name, fmt.Sprintf("a list of at most %d ids", maxScoreList), item)
		}
		watch = append(watch, ids)
	}
	return watch
}

func readControl(f *fields) model.Rounding {
	switch value := f.get("control"); {
	case value.Str == "int8":
		return model.Int8
	case value.Str == "bf16":
		return model.BF16
	case value.Str == "activations":
		return model.Activations
	case value.Type != gjson.Null && value.Raw != `""`:
		f.reject("control", `"int8", "bf16" or "activations"`, value)
	}
	return model.Exact
}

func readCacheType(f *fields, name string) model.CacheType {
	value := f.get(name)
	cache := model.CacheType(value.Str)
	if !cache.Known() || value.Type != gjson.String && value.Type != gjson.Null {
		f.reject(name, `"f16", "fp8", "q8_0" or "q4_0"`, value)
	}
	return cache
}

func readSettings(f *fields) model.Settings {
	scale := func(name string) float32 { return float32(f.number(name, 0, 1.0/64, 64)) }
	return model.Settings{
		EmbeddingScale: scale("embedding_scale"), AttentionScale: scale("attention_scale"), ResidualScale: scale("residual_scale"),
		NormEpsilon: float32(f.number("norm_epsilon", 0, 1e-12, 1)),
	}
}

func readQuantization(f *fields, name string) model.Quantization {
	value := f.get(name)
	weights := model.Quantization(value.Str)
	if !weights.Known() || value.Type != gjson.String && value.Type != gjson.Null {
		f.reject(name, `"int8", "fp8" or "int4"`, value)
	}
	return weights
}

func spellPositions(positions []score.Position, withControl bool) []scoredPosition {
	spell := func(candidates ...score.Candidate) []scoredToken {
		tokens := make([]scoredToken, len(candidates))
		for i, c := range candidates {
			tokens[i] = scoredToken{ID: c.ID, Logprob: c.Logprob}
			if withControl {
				tokens[i].Control = &candidates[i].Control
			}
		}
		return tokens
	}
	spelled := make([]scoredPosition, len(positions))
	for i, p := range positions {
		spelled[i] = scoredPosition{Token: spell(p.Token)[0], Tail: p.Tail, LogTotal: float32(p.LogTotal), Top: spell(p.Top...), Watch: spell(p.Watch...)}
	}
	return spelled
}
