package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

// scoring holds trials of scoring one text, in tokens a second, without a control and with the one that suits the file.
type scoring struct {
	tokens            int
	control           string
	exact, controlled []float64
}

func (s scoring) cost() float64 { return median(s.exact) / median(s.controlled) }

func (s scoring) String() string {
	return fmt.Sprintf("Scoring %d tokens: %s alone, and %s with the %s control, which takes %.2f times as long; the target is %.1f",
		s.tokens, spread(s.exact), spread(s.controlled), s.control, s.cost(), s.limit())
}

// measureScoring takes turns as measure does, and warms up first.
func measureScoring(ctx context.Context, o options, m model, url string, by clock) (scoring, error) {
	s := scoring{tokens: o.scoringTokens, control: "int8"}
	if !m.quantized() {
		s.control = "bf16"
	}
	if err := score(ctx, url, 0, min(s.tokens, warmUpTokens), map[string]any{"control": s.control}); err != nil {
		return s, err
	}
	for turn := range 2 * o.trials {
		rates, fields := &s.exact, map[string]any{}
		if turn%4 == 1 || turn%4 == 2 {
			rates, fields["control"] = &s.controlled, s.control
		}
		took, err := by.time(func() error { return score(ctx, url, turn+1, s.tokens, fields) })
		if err != nil {
			return s, err
		}
		*rates = append(*rates, rate(s.tokens, took))
	}
	return s, nil
}

// score has the engine score count tokens. Texts of different seeds start differently.
func score(ctx context.Context, url string, seed, count int, fields map[string]any) error {
	const smallestVocabulary = 256
	tokens := make([]int, count)
	for i := range tokens {
		tokens[i] = (seed + i) % smallestVocabulary
	}
	fields["prompt"], fields["tokens"] = tokens[:1], tokens
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	path := "positions.#"
	if fields["control"] != nil {
		path = "positions.#.token.control|#"
	}
	var scored int64
	err = stream(ctx, http.MethodPost, url+"/inferdiff/score", body, func(object gjson.Result) { scored = object.Get(path).Int() })
	if err == nil && scored != int64(count) {
		err = fmt.Errorf("the reply has %d positions", scored)
	}
	return err
}
