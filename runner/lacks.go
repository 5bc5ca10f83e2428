package runner

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/scenarios"
)

// learnLacks tells what the model cannot do, or the user has declared, from what the server has lost.
func (s *session) learnLacks(ctx context.Context, t *target) error {
	trusted, _ := t.witness.(*livePeer)
	switch {
	case t.Streaming:
	case t.referee != nil || trusted != nil && trusted.Streaming:
		t.miss(history.FeatureStreaming, "the reference streams")
	case trusted == nil:
		t.miss(history.FeatureStreaming, "")
	}
	// These are optional, so only a server that is known to be good can make them due.
	if baseline, _ := t.witness.(*Baseline); !t.Logprobs && (trusted != nil && trusted.Logprobs || baseline != nil && baseline.recorded.Logprobs) {
		t.miss(history.FeatureLogprobs, "the reference gives them")
	}
	if trusted != nil && trusted.Usage && !t.Usage {
		t.miss(history.FeatureUsage, "the reference gives them")
	}
	if slices.ContainsFunc(s.Cases, mayHaveSystem) {
		t.NoSystem = t.whyNoSystem(ctx, trusted)
	}
	if s.anyCaseSets("tools") && !t.Declared.Lacks(string(history.FeatureTools)) {
		t.noTools = t.whyNoTools(ctx, trusted)
	}
	if !t.Reasons && s.anyCaseSets("reasoning_effort") {
		return t.learnLostReasoning(ctx)
	}
	return nil
}

// miss notes a feature that only a declaration can excuse.
func (t *target) miss(feature history.Feature, shown string) {
	if t.Declared.Lacks(string(feature)) {
		return
	}
	if t.Missing == nil {
		t.Missing = map[history.Feature]string{}
	}
	t.Missing[feature] = shown
}

// learnLostReasoning takes two questions, since whether to reason on one may be a near tie.
func (t *target) learnLostReasoning(ctx context.Context) error {
	if _, recorded := t.witness.(*Baseline); recorded || t.witness == nil {
		return nil
	}
	for _, prompt := range []string{"Hi", "What is 7+8?"} {
		request := question(prompt, roomToReason, lowEffort)
		theirs, err := t.witness.answer(ctx, request)
		if err != nil || !t.ChatFormat.Read(theirs).Reasoned() {
			return err
		}
		// The effort is an optional field, which the bundled engine's taking does not make due.
		if ours := recorded(t.ask(ctx, request)); t.ChatFormat.Read(ours).Reasoned() || ours.Refused() && t.referee != nil {
			return nil
		}
	}
	t.miss(history.FeatureReasoning, "the model reasons on the reference")
	return nil
}

func mayHaveSystem(c scenarios.Case) bool {
	return c.HasTask() || c.Traffic() > 0 || slices.ContainsFunc(c.Round(0, 0, nil), func(request scenarios.Request) bool {
		return slices.Contains(history.PartsOf(request.Body), history.Part{Name: history.PartSystem})
	})
}

// How the templates of Gemma and of Mistral refuse a system message.
var blamesSystemRole = regexp.MustCompile(`(?i)\bsystem\b.{0,40}(not (supported|allowed)|unsupported)|(not support|unsupported).{0,40}\bsystem\b|roles must alternate|only user and assistant roles`)

// whyNoSystem is "" unless the model is known to take no system message. A server that refuses one for no such reason is still sent them.
func (t *target) whyNoSystem(ctx context.Context, trusted *livePeer) string {
	refusal := func(server *target) string {
		request := []byte(`{"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}],"temperature":0,"max_tokens":1}`)
		if reported := recorded(server.ask(ctx, request)).Read().Error; reported != nil {
			return reported.Message
		}
		return ""
	}
	switch baseline, _ := t.witness.(*Baseline); {
	case t.Declared.Lacks(history.PartSystem):
		return "system messages are declared unsupported"
	case t.ChatFormat != nil && t.ChatFormat.System != nil:
		if !*t.ChatFormat.System {
			return "the model's chat template has no place for system messages"
		}
	case trusted != nil:
		if message := refusal(trusted.target); message != "" {
			return fmt.Sprintf("the reference refuses system messages: %.200q", message)
		}
	case baseline != nil:
		return baseline.recorded.NoSystem
	default:
		if message := refusal(t); blamesSystemRole.MatchString(message) {
			return fmt.Sprintf("the model refuses system messages: %.200q", message)
		}
	}
	return ""
}

const probeTools = `,"tools":[{"type":"function","function":{"name":"get_time",` +
	`"description":"Get the current time.","parameters":{"type":"object","properties":{},"required":[]}}}]`

// toolsOffer is what came of offering a server a tool. Its zero value says nothing.
type toolsOffer struct {
	// refusal is the server's error, if it gave one.
	refusal string
	status  int
	// A tool is seen if it lengthens the prompt or is called, and dropped if the count shows that it does neither.
	seen, dropped bool
}

func (o toolsOffer) String() string {
	if o.dropped {
		return "the server leaves tools out of the prompt"
	}
	return fmt.Sprintf("the server refuses tools with HTTP %d: %.200q", o.status, o.refusal)
}

func (t *target) offerTools(ctx context.Context) toolsOffer {
	response := recorded(t.ask(ctx, question("Hi", 1, probeTools)))
	reply := response.Read()
	// llama.cpp without --jinja says so with a 500.
	if response.Refused() || response.Status == http.StatusInternalServerError && strings.Contains(reply.Error.Message, "tools") {
		return toolsOffer{refusal: reply.Error.Message, status: response.Status}
	}
	if count := promptTokens(reply); count == 0 || t.referee != nil || count != t.countPrompt(ctx, "Hi") {
		return toolsOffer{seen: count > 0}
	}
	// Some servers count the messages alone.
	called := len(recorded(t.ask(ctx, question("What time is it?", roomToReason, probeTools))).Read().ToolCalls) > 0
	return toolsOffer{seen: called, dropped: !called}
}

// whyNoTools is "" if requests with tools are worth sending. It notes a lack that is not the model's.
func (t *target) whyNoTools(ctx context.Context, trusted *livePeer) string {
	const noPlace = "the model cannot call tools: its chat template has no place for them"
	known := t.ChatFormat != nil && t.ChatFormat.Tools != nil
	// The engine could not judge what a server makes of them with a template of its own.
	if known && !*t.ChatFormat.Tools && t.referee != nil {
		return noPlace
	}
	ours := t.offerTools(ctx)
	switch {
	case ours.refusal == "" && !ours.dropped:
		return ""
	case known && *t.ChatFormat.Tools:
		t.miss(history.FeatureTools, "the model's chat template has them")
	case trusted != nil:
		theirs := trusted.offerTools(ctx)
		if theirs.refusal != "" || theirs.dropped {
			return ours.String() + ", and the reference has none either"
		}
		if theirs.seen || ours.refusal != "" {
			t.miss(history.FeatureTools, "the reference takes them")
		}
	case known || t.template != "" && !strings.Contains(t.template, "tools"):
		return noPlace
	case t.template != "" || ours.refusal != "" && !t.blamesModel(ours.refusal):
		t.miss(history.FeatureTools, "")
	case ours.dropped:
		return ours.String() + ", as for a model that cannot call them; --files or --weights would tell if this one can"
	}
	return ours.String()
}

// blamesModel reports whether a refusal of tools says, as Ollama's does, that it is this model which has none.
func (t *target) blamesModel(refusal string) bool {
	subject, _, found := strings.Cut(strings.ToLower(refusal), " does not support tools")
	return found && (strings.HasSuffix(subject, "model") || t.Model != "" && strings.Contains(subject, strings.ToLower(t.Model)))
}
