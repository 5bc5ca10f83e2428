package matchers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

const eventStream = "text/event-stream"

// bodyOf is the request as the server read it.
func bodyOf(request openai.ChatCompletionRequest, streamed bool) ([]byte, error) {
	// go-openai leaves out a temperature of 0, so its users ask for greedy replies with a tiny one.
	const greedy = 1e-6
	request.Stream = streamed
	body, err := json.Marshal(request)
	if err == nil && request.Temperature > 0 && request.Temperature < greedy {
		return sjson.SetBytes(body, "temperature", 0)
	}
	return body, err
}

// responsesOf turns replies back into the bytes that oracles read.
func responsesOf(actual any) ([]history.Response, error) {
	switch reply := actual.(type) {
	case openai.ChatCompletionResponse:
		body, err := json.Marshal(reply)
		return []history.Response{{Status: http.StatusOK, ContentType: "application/json", Body: body}}, err
	case *openai.ChatCompletionResponse:
		if reply != nil {
			return responsesOf(*reply)
		}
	case *openai.ChatCompletionStream:
		if reply != nil {
			return readStream(reply)
		}
	case []openai.ChatCompletionStreamResponse:
		var body []byte
		for _, chunk := range reply {
			data, err := json.Marshal(chunk)
			if err != nil {
				return nil, err
			}
			body = fmt.Appendf(body, "data: %s\n\n", data)
		}
		return []history.Response{{Status: http.StatusOK, ContentType: eventStream, Body: body}}, nil
	case []openai.ChatCompletionResponse:
		return responsesOfAll(reply)
	case []any:
		return responsesOfAll(reply)
	}
	return nil, fmt.Errorf("expected a chat completion of go-openai, a stream, its chunks, or a slice of replies, and got %T", actual)
}

func responsesOfAll[Reply any](replies []Reply) (all []history.Response, _ error) {
	for _, reply := range replies {
		responses, err := responsesOf(reply)
		if err != nil {
			return nil, err
		}
		all = append(all, responses...)
	}
	return all, nil
}

func readStream(stream *openai.ChatCompletionStream) ([]history.Response, error) {
	const longest = 256 << 20
	response := history.Response{Status: http.StatusOK, ContentType: eventStream}
	for response.Failure == nil {
		switch data, err := stream.RecvRaw(); {
		case errors.Is(err, io.EOF) && response.Body == nil:
			return nil, errors.New("the stream has no chunk; a stream can be matched only once")
		case errors.Is(err, io.EOF):
			return []history.Response{response}, nil
		case err != nil:
			_, reported := errors.AsType[*openai.APIError](err)
			response.Failure = &history.Failure{Message: "the stream broke off: " + err.Error(), ByServer: reported || errors.Is(err, io.ErrUnexpectedEOF)}
		case len(response.Body) > longest:
			response.Failure = &history.Failure{Message: fmt.Sprintf("the stream is over the limit of %d MiB", longest>>20), ByServer: true}
		default:
			response.Body = fmt.Appendf(response.Body, "data: %s\n\n", data)
		}
	}
	return []history.Response{response}, nil
}
