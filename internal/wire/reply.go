// Package wire reads recorded replies of the chat, Responses and Messages APIs, in every
// dialect that servers speak. It does no I/O.
//
// Ordinary client libraries hide what a test of a server must see: they turn a
// null logprob into certainty, replace invalid UTF-8 and give up on a bare NaN.
// This reader keeps such things as they came, and names what is broken.
package wire

import (
	"net/http"
	"strings"
)

// Reply is what one chat request got back. Its text, calls, logprobs and ids
// are those of choice 0.
type Reply struct {
	// Streamed says that the body was an event stream, whatever was asked for.
	Streamed bool
	// Answered says that choice 0 appeared, even if it was empty.
	Answered bool
	// Content and Reasoning keep invalid UTF-8 as it came.
	Content, Reasoning string
	// InlineReasoning is the start of Content as far as that is reasoning, tags included, and StillReasoning says that
	// it was never closed. They take the model's chat format, so Parse leaves them to history.ChatFormat.Read.
	InlineReasoning string
	StillReasoning  bool
	// ToolCalls are in order of index.
	ToolCalls []ToolCall
	// FinishReason is the last one that arrived, or "" if none did. It is in chat's words on every API.
	FinishReason string
	// StopReason is the status or the stop_reason in another API's own words, and StopSequence the stop string that it names.
	StopReason, StopSequence string
	// ID and Output are set on those APIs too. Output is the JSON of the items or blocks, in order, as a client sends them back.
	ID, Output string
	// Logprobs is nil if no entry arrived.
	Logprobs []TokenLogprob
	// TokenIDs and PromptTokenIDs answer return_token_ids, or return_meta_info and return_prompt_token_ids.
	TokenIDs, PromptTokenIDs []int32
	// MetaInfo says that the choice has what return_meta_info asks for.
	MetaInfo bool
	// Usage is nil if it was absent or all zero.
	Usage *Usage
	// Drafts is nil if the server did not count speculated tokens.
	Drafts *Drafts
	// Speculated says that the server reported drafts, if only by the share that it accepted.
	Speculated bool
	// Fingerprint is the reply's system_fingerprint.
	Fingerprint string
	// Done says that the stream had a [DONE] event. Some healthy servers send none.
	Done bool
	// Error is the first error that the server reported, at any status. It is
	// never nil for a status outside 2xx.
	Error *ServerError
	// Defects says what makes a 2xx reply unusable or broken. A reply that
	// ends in an open Error is not also blamed for ending early.
	Defects []string
	// Breaches are the ways in which choice 0 breaks the protocol and can be read all the same.
	Breaches []string
	// Omissions are what the protocol has and the reply lacks, and no known client needs.
	Omissions []string
	// Others are the further choices, in order of appearance. Their Usage is that of the whole reply.
	Others []Reply
}

// Reasoned reports whether the reply has reasoning, be it in a field, inline, or only in the usage.
func (r Reply) Reasoned() bool {
	return strings.TrimSpace(r.Reasoning) != "" || r.InlineReasoning != "" || r.Usage != nil && r.Usage.ReasoningTokens > 0
}

// Usage is the server's own count of tokens.
type Usage struct {
	PromptTokens, CompletionTokens, CachedTokens int
	// ReasoningTokens are part of CompletionTokens, and may not show in any text.
	ReasoningTokens int
	// Unaccounted is the server's total less the prompt and the completion, or 0 if it gives no total.
	Unaccounted int
}

// Drafts counts the tokens that speculative decoding proposed and accepted.
type Drafts struct {
	Proposed, Accepted int
}

// MaxChoices is the most choices of one reply that are read.
const MaxChoices = 16

const byteOrderMark = "\uFEFF"

// Parse reads a reply to a chat completion request.
func Parse(status int, contentType string, body []byte) Reply {
	return Chat.Parse(status, contentType, body)
}

// Parse reads a reply as JSON or as an event stream, deciding by the body:
// servers mislabel both. It accepts any input and takes time linear in its size.
func (api API) Parse(status int, contentType string, body []byte) Reply {
	text := strings.TrimLeft(strings.TrimPrefix(string(body), byteOrderMark), " \t\r\n")
	succeeded := status >= http.StatusOK && status < http.StatusMultipleChoices

	read := func(choice int32) *assembler {
		assembly := newAssembler(api, choice)
		if looksLikeStream(text, contentType, succeeded) {
			assembly.readStream(text)
		} else {
			assembly.readDocument(text)
		}
		return assembly
	}
	first := read(0)
	reply := first.finish()
	for _, choice := range first.others {
		reply.Others = append(reply.Others, read(choice).finish())
	}

	if !succeeded {
		reply.Defects = nil
		if reply.Error == nil {
			reply.Error = unshapedError(status, text)
		}
	}
	return reply
}

func looksLikeStream(text, contentType string, succeeded bool) bool {
	for _, field := range []string{"data:", ":", "event:", "id:", "retry:"} {
		if strings.HasPrefix(text, field) {
			return true
		}
	}
	if strings.HasPrefix(text, "{") {
		return false
	}
	// What is left could as well be a plain-text error page.
	labelled := strings.HasPrefix(strings.ToLower(contentType), "text/event-stream")
	switch {
	case strings.HasPrefix(text, "error:"):
		return labelled || succeeded
	case text == "":
		return labelled
	default:
		return labelled && (strings.Contains(text, "\ndata:") || strings.Contains(text, "\rdata:"))
	}
}
