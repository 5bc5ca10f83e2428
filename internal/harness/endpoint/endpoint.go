// Package endpoint is a running server as a run knows it, and words requests so that it takes them.
package endpoint

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Endpoint is a target, or a server that is the reference.
type Endpoint struct {
	history.Target
	// Client is nil until a server that the run launches has started.
	Client *client.Client
	// Form is how our own questions must be worded, and Template the chat template that the server reports.
	Form     client.Form
	Template string
	// Probes are the questions from before the first case.
	Probes []history.Probe
	// NoTools is why requests with tools would test nothing, or "".
	NoTools string
	// ToolsOff is set if the server was started without the flags that tools need, and says so.
	ToolsOff bool
	// NoReasoning is a request field that keeps the model from reasoning, as a name and JSON, if one is known.
	NoReasoning [2]string
	// ReadsCounters is set for as long as the server's counters of drafts are worth reading.
	ReadsCounters bool
	// Bypass is nil if no field is known to keep a request from the prefix cache.
	Bypass *Bypass
	// KeepsDefaults leaves the sampler to the server, for replies that must compare with ones that were made so.
	KeepsDefaults bool
	// OtherAPIs are those that steps name. absent says of each that the server lacks how that showed.
	OtherAPIs []wire.API
	absent    map[wire.API]string
	// models has the name to send on each API that demands one, where Model is "".
	models map[wire.API]string
	// returnsIDs and streamsIDs say that return_token_ids works, unstreamed and streamed.
	returnsIDs, streamsIDs bool
}

// Identify finds out which server this is, and which parts of the API it has.
func (e *Endpoint) Identify(ctx context.Context, model string) error {
	found, err := e.Client.Probe(ctx, model)
	e.Model, e.Server, e.Version, e.Settings = found.Model, found.Server, found.Version, found.Settings
	e.Streaming, e.Usage, e.StreamUsage = found.Streaming, found.Usage, found.StreamUsage
	e.Logprobs, e.StreamLogprobs, e.TopLogprobs, e.LogprobsRefusal = found.Logprobs, found.StreamLogprobs, found.TopLogprobs, found.LogprobsRefusal
	e.TokenIDs, e.ContextLength = found.TokenIDs || found.MetaInfo && found.Logprobs, found.ContextLength
	e.returnsIDs, e.streamsIDs, e.MetaInfo = found.TokenIDs, found.StreamTokenIDs, found.MetaInfo
	e.Form, e.Template, e.ToolsOff = found.Form, found.Template, found.NoToolParser
	e.TemplateDigest = history.DigestTemplate(found.Template)
	for _, probe := range found.Probes {
		e.Probes = append(e.Probes, history.Probe{Request: probe.Request, Response: Recorded(probe.Response)})
	}
	e.Streaming = e.Streaming && !e.Declared.Lacks(string(history.FeatureStreaming))
	e.Logprobs = e.Logprobs && !e.Declared.Lacks(string(history.FeatureLogprobs))
	e.DraftCounters, e.ReadsCounters = found.DraftCounters, found.DraftCounters
	e.Precision = history.Precision{Quantization: found.Quantization, Parameters: found.Parameters, TensorBytes: found.TensorBytes}
	if err == nil {
		e.findOtherAPIs(ctx)
	}
	if err != nil || e.KeepsDefaults {
		return err
	}
	return e.learnNeutral(ctx)
}

// Window is the context length, or 0 if it is not known.
func (e *Endpoint) Window() int { return cmp.Or(e.Declared.ContextLength, e.ContextLength) }

// Recorded is a response as the history keeps it.
func Recorded(response client.Response) history.Response {
	record := history.Response{
		API: response.API, Sent: response.Sent, Status: response.Status, ContentType: response.ContentType, Body: response.Body,
		Started: response.Started, FirstByte: response.FirstByte, Elapsed: response.Elapsed, Retries: response.Retries,
	}
	if f := response.Failure; f != nil {
		// A server that never ends a reply would otherwise fill the disk, and its start is evidence enough.
		const mostKept = 1 << 20
		if len(record.Body) > mostKept {
			record.Body = slices.Clone(record.Body[:mostKept])
		}
		record.Failure = &history.Failure{Kind: string(f.Kind), Message: f.Message, ByServer: f.Kind == client.Dropped || f.Kind == client.TooLarge}
	}
	return record
}

// Chat sends a request with nothing added.
func (e *Endpoint) Chat(ctx context.Context, request []byte) history.Response {
	return Recorded(e.Client.Chat(ctx, request))
}

// WithLogprobs returns the essentials of a request, asking for all that this server tells of its tokens.
func (e *Endpoint) WithLogprobs(request []byte) []byte {
	request = history.Essentials(request)
	return e.Adapt(scenarios.Request{Body: request, Logprobs: true, Literal: true}, history.ReadRequest(request))
}

// Bypass is a request field that keeps a prompt from being found in the prefix cache.
type Bypass struct {
	Key   string
	Value func() string
}

// AddTo sets the field in a request.
func (b *Bypass) AddTo(request []byte) []byte {
	request, _ = sjson.SetRawBytes(request, b.Key, []byte(b.Value())) // The keys and the values are ours.
	return request
}
