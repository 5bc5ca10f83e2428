package server

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// envelope is a whole reply, or one chunk of a stream.
type envelope struct {
	ID             string  `json:"id"`
	Object         string  `json:"object"`
	Created        int64   `json:"created"`
	Model          string  `json:"model"`
	Choices        []any   `json:"choices"`
	Usage          *usage  `json:"usage"`
	PromptTokenIDs []int32 `json:"prompt_token_ids,omitempty"`
}

type usage struct {
	PromptTokens        int `json:"prompt_tokens"`
	CompletionTokens    int `json:"completion_tokens"`
	TotalTokens         int `json:"total_tokens"`
	PromptTokensDetails struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionTokensDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
		AcceptedDrafts  int `json:"accepted_prediction_tokens"`
		RejectedDrafts  int `json:"rejected_prediction_tokens"`
	} `json:"completion_tokens_details"`
}

// part is a stretch of a reply, ready to be spelled by a format.
type part struct {
	generate.Step
	index  int              // of its choice
	calls  []ToolCall       // the Step's, as they are sent
	ids    []int32          // of the generated tokens, if asked for
	finish *generate.Finish // nil but for the last part of a choice
}

func (p part) silent() bool { return p.Reasoning == "" && p.Content == "" && len(p.calls) == 0 }

// chunks divides a part so that each piece of a call is sent alone. Everything else goes with the first.
func (p part) chunks() []part {
	if len(p.calls) < 2 {
		return []part{p}
	}
	parts := make([]part, len(p.calls))
	parts[0] = p
	for i := range parts {
		parts[i].index, parts[i].calls = p.index, p.calls[i:i+1]
	}
	return parts
}

// format is what differs between the replies of the two completion routes.
type format interface {
	// whole adds a choice to an unstreamed reply.
	whole(envelope, part) envelope
	// opening fills in the first chunk of a choice.
	opening(e envelope, index int) envelope
	// delta fills in any later chunk that has a choice.
	delta(envelope, part) envelope
}

func (s *server) newEnvelope(idPrefix, object string) envelope {
	return envelope{ID: idPrefix + "-" + rand.Text(), Object: object, Created: time.Now().Unix(), Model: s.Name, Choices: []any{}}
}

// reply runs a job for each prompt of a request, and answers with all their choices. Every chunk of a stream shares head.
func (s *server) reply(ctx context.Context, w http.ResponseWriter, jobs []job, head envelope, formatOf func(job) format) error {
	var used usage
	var err error
	events := &stream{w: w}
	for i := 0; i < len(jobs) && err == nil; i++ {
		j, plan := jobs[i], s.plan(ctx, jobs[i])
		emit := gather(&head, formatOf(j))
		if j.stream {
			events.send, emit = plan.Send, relay(events, head, formatOf(j), j.Logprobs)
		}
		var counts Counts
		counts, err = s.run(ctx, j, plan, func(p part) error {
			p.index += i * j.choices
			return emit(p)
		})
		used.add(j, counts)
	}
	head.Usage = &used
	switch {
	case err != nil && !events.opened:
		return err
	case err != nil:
		events.err = nil // The failure may have been to encode a chunk.
		events.write(errorBody{explain(err)})
	case !jobs[0].stream:
		return writeJSON(w, http.StatusOK, head)
	default:
		if jobs[0].includeUsage {
			events.write(head)
		}
		events.writeData("[DONE]")
	}
	return nil
}

// gather adds each choice to an unstreamed reply, once it is whole.
func gather(whole *envelope, f format) func(part) error {
	var all part
	return func(p part) error {
		all.Tokens = append(all.Tokens, p.Tokens...)
		all.ids, all.calls = append(all.ids, p.ids...), append(all.calls, p.calls...)
		all.Append(p.Delta)
		if p.finish != nil {
			all.index, all.finish = p.index, p.finish
			*whole, all = f.whole(*whole, all), part{}
		}
		return nil
	}
}

// relay sends each part that has something to say.
func relay(events *stream, head envelope, f format, logprobs bool) func(part) error {
	current := -1 // choice
	return func(p part) error {
		if p.index != current {
			current = p.index
			events.write(f.opening(head, p.index))
		}
		if !p.silent() || p.ids != nil || p.finish != nil || logprobs {
			for _, chunk := range p.chunks() {
				events.write(f.delta(head, chunk))
			}
		}
		return events.err
	}
}

// run waits for the job's turn with the model and passes its choices to emit, one after another. Each but the first
// finds the prompt in the cache. The result sums them up, and ends as the first does.
func (s *server) run(ctx context.Context, j job, plan Plan, emit func(part) error) (total Counts, err error) {
	total.Prompt = len(j.Prompt)
	err = s.Scheduler.Do(ctx, func(turn *scheduler.Turn) (err error) {
		var echoed generate.Step
		if j.echo != nil {
			j.Mode = plan.Mode
			if echoed, err = j.echo.step(ctx, turn, j.Request); err != nil {
				return err
			}
		}
		for index := range plan.Choices {
			if j.echo != nil {
				if err := emit(part{Step: echoed, index: index}); err != nil {
					return err
				}
			}
			request := plan.Request
			plan.Choice(index, &request)
			result, err := generate.Run(ctx, turn, s.vocabulary, request, func(step generate.Step) error {
				return emit(j.part(plan, index, step))
			})
			if err != nil {
				return err
			}
			if err := emit(part{index: index, finish: &result.Finish}); err != nil {
				return err
			}
			if index == 0 {
				total.Reused, total.Finish, total.StopString = result.Reused, result.Finish, result.StopString
			}
			total.Tokens, total.ReasoningTokens = total.Tokens+result.Tokens, total.ReasoningTokens+result.ReasoningTokens
			total.Drafted, total.Accepted = total.Drafted+result.Drafted, total.Accepted+result.Accepted
		}
		return nil
	})
	if plan.Account != nil {
		plan.Account(&total)
	}
	return total, err
}

func (j job) part(plan Plan, index int, step generate.Step) part {
	p := part{Step: step, index: index}
	for _, call := range step.Calls {
		p.calls = append(p.calls, plan.SpellCall(call)...)
	}
	for i, token := range p.Tokens {
		if j.tokenIDs {
			p.ids = append(p.ids, token.ID)
		}
		if j.echo != nil {
			p.Tokens[i].Offset += j.echo.characters
		}
	}
	return p
}

func (j job) promptIDs() []int32 {
	if !j.tokenIDs {
		return nil
	}
	return j.Prompt
}

func (u *usage) add(j job, counts Counts) {
	u.PromptTokens += counts.Prompt
	u.CompletionTokens += counts.Tokens
	u.TotalTokens += counts.Prompt + counts.Tokens
	details := &u.CompletionTokensDetails
	details.ReasoningTokens += counts.ReasoningTokens
	details.AcceptedDrafts += counts.Accepted
	details.RejectedDrafts += counts.Drafted - counts.Accepted
	// Echoed logprobs need the whole prompt computed, and the reply reuses only that work.
	if j.echo == nil || !j.Logprobs {
		u.PromptTokensDetails.CachedTokens += min(counts.Reused, counts.Prompt)
	}
}
