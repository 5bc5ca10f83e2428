package server

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate/messages"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate/responses"
)

// The routes in this file are translated onto the chat route.

func (s *server) createResponse(w http.ResponseWriter, r *http.Request) error {
	request, err := readOriginal(w, r)
	if err != nil {
		return err
	}
	chat, reply := responses.Translate(request, s.Name, &s.responses)
	j, err := s.translatedJob(r.Context(), Responses, request, chat)
	if err != nil {
		return err
	}
	return s.replyTranslated(r.Context(), w, j, reply)
}

func (s *server) getResponse(w http.ResponseWriter, r *http.Request) error {
	response, found := s.responses.Get(r.PathValue("id"))
	if !found {
		return notStored(r)
	}
	return writeJSON(w, http.StatusOK, response)
}

func (s *server) deleteResponse(w http.ResponseWriter, r *http.Request) error {
	if !s.responses.Delete(r.PathValue("id")) {
		return notStored(r)
	}
	return writeJSON(w, http.StatusOK, map[string]any{"id": r.PathValue("id"), "object": "response", "deleted": true})
}

func notStored(r *http.Request) error {
	return failure(http.StatusNotFound, "not_found", "no response %.100q is stored", r.PathValue("id"))
}

func (s *server) createMessage(w http.ResponseWriter, r *http.Request) error {
	request, err := readOriginal(w, r)
	if err != nil {
		return err
	}
	chat, reply := messages.Translate(request), messages.NewReply(request, s.Name)
	j, err := s.translatedJob(r.Context(), Messages, request, chat)
	if err != nil {
		return err
	}
	return s.replyTranslated(r.Context(), w, j, reply)
}

func (s *server) countTokens(w http.ResponseWriter, r *http.Request) error {
	request, err := readOriginal(w, r)
	if err != nil {
		return err
	}
	j, err := s.translatedJob(r.Context(), CountTokens, request, messages.Translate(request))
	if err != nil {
		return err
	}
	counts := Counts{Prompt: len(j.Prompt)}
	if plan := s.plan(r.Context(), j); plan.Account != nil {
		plan.Account(&counts)
	}
	return writeJSON(w, http.StatusOK, map[string]int{"input_tokens": counts.Prompt})
}

func readOriginal(w http.ResponseWriter, r *http.Request) (translate.Field, error) {
	f, err := readFields(w, r)
	if err != nil {
		return translate.Field{}, err
	}
	return translate.Read(string(f.body)), nil
}

func (s *server) translatedJob(ctx context.Context, api API, original translate.Field, chat *translate.Chat) (job, error) {
	if problem, bad := errors.AsType[*translate.FieldError](original.Err()); bad {
		return job{}, badField(problem.Field, problem.Code, "%s", problem.Message)
	}
	body, err := chat.Body()
	if err != nil {
		return job{}, err
	}
	f, err := parseFields(body)
	if err != nil {
		return job{}, err
	}
	j, err := s.readChat(ctx, f)
	// A prompt that is too long can still be counted, which is how a client finds out.
	if err == nil && api != CountTokens {
		err = j.setPrompt("messages", j.Prompt, s.Info)
	}
	if problem, bad := errors.AsType[*apiError](err); bad && problem.Param != nil {
		name := strings.NewReplacer(chat.Names...).Replace(*problem.Param)
		problem.Message, problem.Param = strings.Replace(problem.Message, *problem.Param, name, 1), &name
	}
	j.api, j.inherited = api, chat.Inherited
	return j, err
}

func (s *server) replyTranslated(ctx context.Context, w http.ResponseWriter, j job, reply translate.Reply) error {
	plan := s.plan(ctx, j)
	events, begun := stream{w: w, named: true, send: plan.Send}, false
	send := func(event translate.Object) {
		if j.stream {
			events.write(event)
		}
	}
	total, err := s.run(ctx, j, plan, func(p part) error {
		if !begun {
			begun = true
			reply.Begin(send, translate.Usage{Prompt: len(j.Prompt), Cached: min(p.Reused, len(j.Prompt))})
		}
		writePart(reply, p)
		return events.err
	})
	if err != nil {
		if !events.opened {
			return err
		}
		problem := explain(err)
		reply.Fail(problem.status, problem.Message)
		return nil
	}
	whole := reply.End(translate.Ending{
		Calls: total.Finish == generate.ToolCalls, Cut: total.Finish == generate.Length, StopString: total.StopString,
		Usage: translate.Usage{Prompt: total.Prompt, Cached: min(total.Reused, total.Prompt), Output: total.Tokens, Reasoning: total.ReasoningTokens},
	})
	if j.stream {
		return nil
	}
	return writeJSON(w, http.StatusOK, whole)
}

func writePart(reply translate.Reply, p part) {
	if p.Reasoning != "" {
		reply.Reasoning(p.Reasoning)
	}
	if p.Content != "" {
		reply.Text(p.Content)
	}
	// A part has every piece of its calls, and the first piece of each has its id.
	var calls []translate.Call
	for _, piece := range p.calls {
		if piece.ID != "" {
			calls = append(calls, translate.Call{ID: piece.ID, Name: piece.Function.Name})
		}
		if call := &calls[len(calls)-1]; piece.Function.Arguments != "" {
			call.Arguments = append(call.Arguments, piece.Function.Arguments)
		}
	}
	for _, call := range calls {
		reply.Call(call)
	}
}
