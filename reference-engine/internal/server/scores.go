package server

import (
	"context"
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
)

// scores answers many requests of score's at once. Each result is what that route would have answered, or refused with.
func (s *server) scores(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	list := f.get("requests")
	if !list.IsArray() {
		f.reject("requests", "a list of requests to score", list)
		return f.err
	}
	var requests []score.Request
	var refusals []error
	for _, item := range list.ForEach {
		request, refusal := s.parseScoreRequest(item.Raw)
		requests, refusals = append(requests, request), append(refusals, refusal)
	}
	results, err := s.scoreAll(r.Context(), requests)
	if err != nil {
		return err
	}
	pieces := [][]byte{[]byte(`{"results":[`)}
	for i, result := range results {
		if refusals[i] != nil {
			result.Err = refusals[i]
		}
		if i > 0 {
			pieces = append(pieces, []byte(","))
		}
		encoded, err := encodeResult(result, requests[i])
		if err != nil {
			return err
		}
		pieces = append(pieces, encoded...)
	}
	writePieces(w, http.StatusOK, append(pieces, []byte("]}\n"))...)
	return nil
}

// parseScoreRequest returns a request for nothing if the body is refused.
func (s *server) parseScoreRequest(body string) (score.Request, error) {
	f, err := parseFields([]byte(body))
	if err != nil {
		return score.Request{}, err
	}
	if request := s.readScoreRequest(f); f.err == nil {
		return request, nil
	}
	return score.Request{}, f.err
}

func encodeResult(result score.Result, request score.Request) ([][]byte, error) {
	if result.Err == nil {
		return encodePositions(result, request)
	}
	problem := explain(result.Err)
	body, err := encode(map[string]any{"status": problem.status, "error": problem})
	return [][]byte{body}, err
}

func (s *server) scoreAll(ctx context.Context, requests []score.Request) ([]score.Result, error) {
	if s.Info.OnlyScores {
		return score.RunTogether(ctx, s.Layered, requests)
	}
	results := make([]score.Result, len(requests))
	return results, s.Scheduler.Do(ctx, func(turn *scheduler.Turn) error {
		for i, request := range requests {
			results[i].Positions, results[i].Err = score.Run(ctx, turn, request)
		}
		return nil
	})
}
