package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// slowFirstReply is when the user is told why nothing is happening.
	slowFirstReply = 15 * time.Second
	maxNamesShown  = 20
)

// ErrChooseModel matches the error of a Probe that needs the user to name a
// model, or to name another one.
var ErrChooseModel = errors.New("pass --model NAME")

// blamesModelName matches a refusal of the model field, and not every error that mentions a model.
var blamesModelName = regexp.MustCompile(`(?i)` +
	`\bmodel\b.{0,200}(required|missing|not found|not exist|not specified|not provided|not a valid)|` +
	`(missing|unknown|invalid|no such|provide|specify|required).{0,40}\bmodel\b|model_not_found|pinned to`)

var aboutTheModel = regexp.MustCompile(`(?i)\bmodel\b|template|tokenizer|weights`)

// establishContact gets a first plain reply, settling the model name and the prompt on the way.
func (p *prober) establishContact(ctx context.Context) (probeResult, error) {
	notice := time.AfterFunc(slowFirstReply, func() {
		p.client.options.OnWait("the server has not answered yet; it may be loading the model", p.client.options.Timeout)
	})
	defer notice.Stop()

	result := p.sendInAnyForm(ctx)
	if mayWantAnotherName(result) {
		var err error
		if result, err = p.settleModel(ctx, result); err != nil {
			return probeResult{}, err
		}
	}

	// Broken weights can make a server fail on its own output, or end at once
	// and so show no logprobs. Neither says what the server can do.
	silent := result.accepted() && result.reply.Content == "" && result.reply.Reasoning == ""
	if silent || result.Failure == nil && result.Status == http.StatusInternalServerError {
		p.prompt = secondPrompt
		if second := p.send(ctx, features{}); second.accepted() {
			return second, nil
		}
		p.prompt = firstPrompt
	}
	if !result.accepted() {
		return probeResult{}, p.client.explainRefusal(result)
	}
	return result, nil
}

func mayWantAnotherName(result probeResult) bool {
	if result.Failure != nil {
		return result.Failure.Kind == Dropped // a handler that raised on the missing key
	}
	return result.reply.Error != nil && result.Status != http.StatusUnauthorized && result.Status != http.StatusForbidden
}

// settleModel tries the only listed model, if no name was given. It never picks
// one of several, because some servers list a whole download cache and load
// whatever is named.
func (p *prober) settleModel(ctx context.Context, refused probeResult) (probeResult, error) {
	var names []string
	for _, model := range p.client.listModels(ctx) {
		if name := model.Get("id").Str; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	given := p.found.Model
	if given == "" && len(names) == 1 {
		p.found.Model = names[0]
		return p.sendInAnyForm(ctx), nil
	}
	if slices.Contains(names, given) || !isAboutTheName(refused, len(names) > 0) {
		return refused, nil
	}
	problem := "needs a model name"
	if given != "" {
		problem = fmt.Sprintf("refuses the model %q", given)
	}
	return probeResult{}, fmt.Errorf("%s %s (%s); it lists %s: %w",
		p.client.URL(), problem, describe(refused.Response, refused.reply), listNames(names), ErrChooseModel)
}

// isAboutTheName goes by the refusal's words or, if there are names to choose from, by its status.
func isAboutTheName(refused probeResult, listsModels bool) bool {
	reported := refused.reply.Error
	if refused.Failure != nil || reported == nil {
		return false
	}
	likelyStatuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}
	return blamesModelName.MatchString(reported.Code+" "+reported.Message) ||
		listsModels && slices.Contains(likelyStatuses, refused.Status)
}

func listNames(names []string) string {
	if len(names) == 0 {
		return "no models"
	}
	var quoted []string
	for _, name := range names[:min(len(names), maxNamesShown)] {
		quoted = append(quoted, strconv.Quote(shorten(name)))
	}
	if hidden := len(names) - len(quoted); hidden > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more", hidden))
	}
	return strings.Join(quoted, ", ")
}

// explainRefusal says why the plainest of requests got no chat reply.
func (c *Client) explainRefusal(result probeResult) error {
	if failure := result.Failure; failure != nil {
		if failure.Kind == Unreachable {
			return failure // it names the URL itself
		}
		return fmt.Errorf("%s: %w", c.apiURL(), failure)
	}
	answer := describe(result.Response, result.reply)
	switch result.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return c.explainDenial(answer)
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		// mlx-lm also answers 404 when it cannot load or template a model.
		if !aboutTheModel.MatchString(result.reply.Error.Message) {
			return fmt.Errorf("%s does not serve %s (%s); check the URL's port and path", c.apiURL(), cmp.Or(string(c.options.API), "chat completions"), answer)
		}
	}
	// A body that is no JSON at all has both an error and a defect.
	if result.Status < http.StatusMultipleChoices && len(result.reply.Defects) > 0 {
		return fmt.Errorf("%s does not answer like an OpenAI-compatible server (%s); check the URL's port and path", c.apiURL(), answer)
	}
	return fmt.Errorf("%s fails on a minimal chat request (%s)", c.apiURL(), answer)
}
