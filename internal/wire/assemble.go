package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDefects keeps a stream with a million bad events from filling a report.
const maxDefects = 8

// assembler folds a reply's JSON objects, one or many, into a Reply.
type assembler struct {
	reply              Reply
	choice             int32   // the index of the choice to read
	others             []int32 // the other indexes that have appeared
	framing            framing
	content, reasoning strings.Builder
	calls              callAssembler
	unreadable         bool // nothing could be read, and a defect already says so
	protocol           protocol
}

// protocol reads the JSON objects of one API into its assembler.
type protocol interface {
	// document takes a whole reply, and event each event of a stream, until its end.
	document(object gjson.Result)
	event(name string, object gjson.Result)
	end()
}

func newAssembler(api API, choice int32) *assembler {
	a := &assembler{choice: choice}
	switch api {
	case Responses:
		a.protocol = &responsesReader{assembler: a}
	case Messages:
		a.protocol = &messagesReader{assembler: a, byIndex: map[int32]*block{}, counts: map[string]int{}}
	default:
		a.protocol = chatReader{a}
	}
	return a
}

type chatReader struct{ *assembler }

func (c chatReader) document(object gjson.Result) {
	c.readObject(object)
	c.end()
}

func (c chatReader) event(_ string, chunk gjson.Result) { c.readObject(chunk) }

func (c chatReader) end() { c.reply.ToolCalls = c.calls.finish() }

func (a *assembler) defect(format string, arguments ...any) {
	a.reply.Defects = withSentence(a.reply.Defects, format, arguments...)
}

func (a *assembler) fail(reported *ServerError) {
	if a.reply.Error == nil {
		a.reply.Error = reported
	}
}

// readDocument reads a body that is not an event stream.
func (a *assembler) readDocument(text string) {
	document, valid := parseJSON(text)
	if valid && document.IsObject() {
		a.protocol.document(document)
		return
	}
	a.unreadable = true
	switch {
	case text == "":
		a.defect("the body is empty")
	case valid:
		a.defect("the body is not a JSON object: %q", excerpt(text))
	case strings.HasPrefix(text, "{"):
		a.fail(malformedError(text))
		a.defect("the body is not valid JSON: %q", excerpt(text))
	default:
		a.fail(&ServerError{Message: pageExcerpt(text)})
		a.defect("the body is not JSON: %q", pageExcerpt(text))
	}
}

// readObject reads a whole reply or one chunk of a stream.
func (a *assembler) readObject(object gjson.Result) {
	a.fail(shapedError(object))
	if fingerprint := object.Get("system_fingerprint").Str; fingerprint != "" {
		a.reply.Fingerprint = fingerprint
	}
	a.readPromptIDs(object)
	a.readUsage(object)
	a.readDrafts(object.Get("timings"), "draft_n", "draft_n_accepted")

	position := int32(0)
	eachElement(object.Get("choices"), func(choice gjson.Result) {
		index, given := integerOf(choice.Get("index"))
		if !given {
			index = position
		}
		switch {
		case !choice.IsObject():
		case index == a.choice:
			a.readChoice(object.Get("id").Str, choice)
		case len(a.others) < MaxChoices-1 && !slices.Contains(a.others, index):
			a.others = append(a.others, index)
		}
		position++
	})
}

func (a *assembler) readChoice(id string, choice gjson.Result) {
	message, reason := a.messageOf(choice), choice.Get("finish_reason").Str
	a.reply.Answered, a.reply.FinishReason = true, cmp.Or(reason, a.reply.FinishReason)
	a.readMessage(message)
	a.framing.follow(id, carriesText(message), reason != "")
	a.reply.Logprobs = appendLogprobs(a.reply.Logprobs, choice.Get("logprobs"))
	a.reply.TokenIDs = a.appendIDs(a.reply.TokenIDs, choice.Get("token_ids"))
	a.readPromptIDs(choice)
	if info := choice.Get("meta_info"); info.IsObject() {
		a.readMetaInfo(info)
	}
}

// readMetaInfo reads SGLang's, whose logprobs are triples of a value, an id and a text.
func (a *assembler) readMetaInfo(info gjson.Result) {
	a.reply.MetaInfo = true
	a.readDrafts(info, "spec_num_proposed_drafts", "spec_num_correct_drafts")
	if a.reply.TokenIDs == nil {
		a.reply.TokenIDs = a.appendIDs(nil, info.Get("output_token_logprobs.#.1"))
	}
}

func (a *assembler) messageOf(choice gjson.Result) gjson.Result {
	if a.reply.Streamed {
		// A "message" in a chunk repeats the deltas, and no client reads it.
		return choice.Get("delta")
	}
	message := choice.Get("message")
	if !message.IsObject() {
		a.defect("the choice has no message")
	}
	return message
}

func (a *assembler) readMessage(message gjson.Result) {
	a.reasoning.WriteString(cmp.Or(message.Get("reasoning").Str, message.Get("reasoning_content").Str))

	switch content := message.Get("content"); {
	case content.Type == gjson.String:
		a.content.WriteString(content.Str)
	case content.IsArray():
		eachElement(content, a.readContentPart)
	case content.Type != gjson.Null:
		a.defect("the content is neither text nor a list of parts: %q", excerpt(sourceText(content)))
	}

	eachElement(message.Get("tool_calls"), func(call gjson.Result) {
		if !call.IsObject() {
			a.defect("a tool call is not an object: %q", excerpt(sourceText(call)))
			return
		}
		a.calls.add(call, a.reply.Streamed)
	})
}

func (a *assembler) readContentPart(part gjson.Result) {
	switch kind := part.Get("type").Str; kind {
	case "thinking", "reasoning":
		thought := part.Get(kind)
		a.reasoning.WriteString(cmp.Or(thought.Str, part.Get("text").Str))
		eachElement(thought, func(inner gjson.Result) { a.reasoning.WriteString(inner.Get("text").Str) })
	default:
		a.content.WriteString(cmp.Or(part.Str, part.Get("text").Str))
	}
}

func (a *assembler) readPromptIDs(holder gjson.Result) {
	if a.reply.PromptTokenIDs == nil {
		a.reply.PromptTokenIDs = a.appendIDs(nil, holder.Get("prompt_token_ids"))
	}
}

func (a *assembler) appendIDs(ids []int32, array gjson.Result) []int32 {
	eachElement(array, func(element gjson.Result) {
		if id, ok := integerOf(element); ok {
			ids = append(ids, id)
		} else {
			a.defect("a token id is not a whole number")
		}
	})
	return ids
}

// readUsage keeps the last counts, since some streams carry running totals.
func (a *assembler) readUsage(object gjson.Result) {
	counts := object.Get("usage")
	usage := Usage{
		PromptTokens:     countOf(counts.Get("prompt_tokens")),
		CompletionTokens: countOf(counts.Get("completion_tokens")),
		CachedTokens:     countOf(counts.Get("prompt_tokens_details.cached_tokens")),
		ReasoningTokens:  cmp.Or(countOf(counts.Get("completion_tokens_details.reasoning_tokens")), countOf(counts.Get("reasoning_tokens"))),
	}
	if usage == (Usage{}) {
		return
	}
	usage.CachedTokens = cmp.Or(usage.CachedTokens, countOf(object.Get("timings.cache_n")), countOf(object.Get("choices.0.meta_info.cached_tokens")))
	if total := countOf(counts.Get("total_tokens")); total > 0 {
		usage.Unaccounted = total - usage.PromptTokens - usage.CompletionTokens
	}
	a.reply.Usage = &usage
	a.reply.Speculated = counts.Get("accept_rate").Float() > 0

	// Servers that do not speculate send these two as zeros.
	accepted := countOf(counts.Get("completion_tokens_details.accepted_prediction_tokens"))
	rejected := countOf(counts.Get("completion_tokens_details.rejected_prediction_tokens"))
	if accepted+rejected > 0 {
		a.reply.Drafts = &Drafts{Proposed: accepted + rejected, Accepted: accepted}
	}
}

func (a *assembler) readDrafts(holder gjson.Result, proposedKey, acceptedKey string) {
	if proposed, ok := integerOf(holder.Get(proposedKey)); ok {
		a.reply.Drafts = &Drafts{Proposed: int(proposed), Accepted: countOf(holder.Get(acceptedKey))}
	}
}

func (a *assembler) finish() Reply {
	switch {
	case a.unreadable || a.reply.Error != nil:
	case !a.reply.Answered:
		a.defect("the reply has no choices")
	case a.reply.FinishReason == "":
		a.defect("the reply has no finish reason")
	}
	a.reply.Speculated = a.reply.Speculated || a.reply.Drafts != nil && a.reply.Drafts.Proposed > 0
	a.reply.Breaches, a.reply.Omissions = a.framing.breaches, a.framing.omissions
	a.reply.Content = a.content.String()
	a.reply.Reasoning = a.reasoning.String()
	return a.reply
}
