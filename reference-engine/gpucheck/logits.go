package gpucheck

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	"github.com/tidwall/gjson"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
)

type object = map[string]any

// exchange is a request, and the list in its reply that must not depend on the device.
type exchange struct {
	what, route string
	body        object
	list        string
}

// someTokens returns ids that are in every vocabulary.
func someTokens(count int, seed uint64) []int32 {
	random, tokens := rand.New(rand.NewPCG(seed, 0)), make([]int32, count)
	for i := range tokens {
		tokens[i] = random.Int32N(256)
	}
	return tokens
}

// scoring asks for the distribution after each of the tokens.
func scoring(what string, tokens []int32, settings object) exchange {
	settings["prompt"], settings["tokens"] = tokens[:1], append(tokens[1:len(tokens):len(tokens)], 0)
	return exchange{what, "/inferdiff/score", settings, "positions"}
}

// Logits has a model score so many tokens and write a few, on the subject and on the CPU. The logprobs are printed
// exactly, and each depends on all of its position's logits.
func (s Subject) Logits(ctx context.Context, weights string, length int) (string, error) {
	return s.logitsOf(ctx, weights, weights, length)
}

func (s Subject) logitsOf(ctx context.Context, name, weights string, length int) (string, error) {
	tokens := someTokens(length, 1)
	prompt := append(someTokens(min(length, 120), 2), someTokens(5, 2)...) // The repeat gives the drafter a match.
	exchanges := []exchange{
		scoring("scoring with the bf16 control", tokens, object{"control": "bf16", "temperature": 0.7}),
		scoring("scoring with the int8 control and a q4_0 cache", tokens[:min(length, 200)], object{"control": "int8", "control_kv": "q4_0"}),
		{"a reply with a q8_0 cache, a window and a draft tree", "/v1/completions",
			object{"prompt": prompt, "max_tokens": 8, "ignore_eos": true, "logprobs": 5, "seed": 1}, "choices.0.logprobs.top_logprobs"},
	}
	positions, err := s.compare(ctx, engine.Options{Weights: weights, KV: "q8_0", Window: 100, NGram: true, DraftTree: 8}, exchanges)
	if err != nil {
		return "", fmt.Errorf("%s, %w", name, err)
	}
	return fmt.Sprintf("%s: %d positions had the CPU's logprobs", name, positions), nil
}

func (s Subject) compare(ctx context.Context, options engine.Options, exchanges []exchange) (positions int, err error) {
	var replies [2][][]gjson.Result
	for side, choice := range []string{s.API(), device.CPU} {
		options.Device = choice
		err := withEngine(ctx, options, func(url string) error {
			for _, e := range exchanges {
				reply, err := e.send(ctx, url)
				if err != nil {
					return err
				}
				replies[side] = append(replies[side], gjson.GetBytes(reply, e.list).Array())
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	for i, e := range exchanges {
		if err := sameLists(replies[0][i], replies[1][i]); err != nil {
			return 0, fmt.Errorf("%s: %w", e.what, err)
		}
		positions += len(replies[0][i])
	}
	return positions, nil
}

func sameLists(got, want []gjson.Result) error {
	if len(got) != len(want) || len(want) == 0 {
		return fmt.Errorf("the device gave %d positions, and the CPU %d", len(got), len(want))
	}
	for i := range want {
		if got[i].Raw != want[i].Raw {
			return fmt.Errorf("position %d differs\n  device: %s\n  CPU:    %s", i, got[i].Raw, want[i].Raw)
		}
	}
	return nil
}

func withEngine(ctx context.Context, options engine.Options, use func(url string) error) error {
	server, err := engine.Start(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(server.URL()), server.Close())
}

func (e exchange) send(ctx context.Context, url string) ([]byte, error) {
	body, err := json.Marshal(e.body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+e.route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", e.what, gjson.GetBytes(reply, "error.message"))
	}
	return reply, err
}
