// Package sdk gives recorded replies to OpenAI's and Anthropic's own Go SDKs, and tells what an application would get
// from them. It does no I/O. They take minutes to compile, so only programs import this package, which sets wire.ReadWithSDK.
package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicstream "github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/openai/openai-go/v3"
	openaistream "github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"

	"github.com/inferdiff/inferdiff/internal/wire"
)

func init() { wire.ReadWithSDK = read }

// read gathers a stream as the SDK's own examples do.
func read(api wire.API, body []byte, streamed bool) (reading wire.Reading) {
	name, decode := "OpenAI's Go SDK", readCompletion
	switch api {
	case wire.Responses:
		decode = readResponse
	case wire.Messages:
		name, decode = "Anthropic's Go SDK", readMessage
	}
	defer func() {
		if cause := recover(); cause != nil {
			reading.Err = fmt.Errorf("it panics: %v", cause)
		}
	}()
	reading.Reader, reading.Calls = name, []wire.ToolCall{}
	reading.Err = decode(&reading, body, streamed)
	return reading
}

func addCall(reading *wire.Reading, id, name, arguments string) {
	reading.Calls = append(reading.Calls, wire.ToolCall{Index: len(reading.Calls), ID: id, Name: name, Arguments: arguments})
}

func recorded(body []byte) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body)), Request: new(http.Request)}
}

func readCompletion(reading *wire.Reading, body []byte, streamed bool) (err error) {
	var gathered openai.ChatCompletionAccumulator
	if streamed {
		stream := openaistream.NewStream[openai.ChatCompletionChunk](openaistream.NewDecoder(recorded(body)), nil) //nolint:bodyclose // It is in memory.
		for stream.Next() {
			gathered.AddChunk(stream.Current()) // What it turns down shows in what is missing.
		}
		err = stream.Err()
	} else {
		err = json.Unmarshal(body, &gathered.ChatCompletion)
	}
	for _, choice := range gathered.Choices {
		if choice.Index == 0 {
			reading.Content = choice.Message.Content
			for _, call := range choice.Message.ToolCalls {
				addCall(reading, call.ID, call.Function.Name, call.Function.Arguments)
			}
			break
		}
	}
	return err
}

func readResponse(reading *wire.Reading, body []byte, streamed bool) (err error) {
	var response responses.Response
	if streamed {
		response, err = finalResponse(body)
	} else {
		err = json.Unmarshal(body, &response)
	}
	reading.Content = response.OutputText()
	for _, item := range response.Output {
		if item.Type == "function_call" {
			call := item.AsFunctionCall()
			addCall(reading, call.CallID, call.Name, call.Arguments)
		}
	}
	return err
}

func finalResponse(body []byte) (responses.Response, error) {
	stream := openaistream.NewStream[responses.ResponseStreamEventUnion](openaistream.NewDecoder(recorded(body)), nil) //nolint:bodyclose // It is in memory.
	var finished []responses.ResponseOutputItemUnion
	for stream.Next() {
		switch event := stream.Current(); {
		case event.Type == "response.output_item.done":
			finished = append(finished, event.AsResponseOutputItemDone().Item)
		case wire.Responses.Ends(event.Type):
			if !event.Response.JSON.Output.Valid() {
				event.Response.Output = finished
			}
			return event.Response, nil
		}
	}
	return responses.Response{}, errors.Join(stream.Err(), errors.New("the stream gives it no final response"))
}

func readMessage(reading *wire.Reading, body []byte, streamed bool) (err error) {
	var message anthropic.Message
	if streamed {
		stream := anthropicstream.NewStream[anthropic.MessageStreamEventUnion](anthropicstream.NewDecoder(recorded(body)), nil) //nolint:bodyclose // It is in memory.
		for err == nil && stream.Next() {
			err = message.Accumulate(stream.Current())
		}
		err = errors.Join(err, stream.Err())
	} else {
		err = json.Unmarshal(body, &message)
	}
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			reading.Content += block.Text
		case "tool_use":
			addCall(reading, block.ID, block.Name, string(block.Input))
		}
	}
	return err
}
