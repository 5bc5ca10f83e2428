package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/sashabaranov/go-openai"
)

// Reading is what an application gets of a reply's first choice from a client library.
type Reading struct {
	// Reader names the library.
	Reader, Content string
	// Calls is nil if the library leaves it to the application to join them.
	Calls []ToolCall
	Err   error
}

// ReadWithSDK gives a recorded reply with status 200 to the SDK of its API's maker. It is nil unless the program imports package sdk.
var ReadWithSDK func(api API, body []byte, streamed bool) Reading

// ReadAsClients gives a recorded reply with status 200 to the libraries of its API. Chat has two: go-openai is strict about
// types, and OpenAI's SDK about how a stream hangs together.
func ReadAsClients(api API, body []byte, streamed bool) (readings []Reading) {
	if api == Chat {
		content, err := ReadAsClient(body, streamed)
		readings = append(readings, Reading{Reader: "go-openai", Content: content, Err: err})
	}
	if ReadWithSDK != nil && (api != Chat || streamed) {
		readings = append(readings, ReadWithSDK(api, body, streamed))
	}
	return readings
}

// ReadAsClient gives a recorded reply with status 200 to go-openai, which stands for the libraries that
// applications use. It returns the content of choice 0 as the application would see it.
func ReadAsClient(body []byte, streamed bool) (string, error) {
	config := openai.DefaultConfig("")
	config.HTTPClient = playback(body)
	config.EmptyMessagesLimit = uint(len(body)) // Keep-alive comments are healthy in any number.
	client, ctx := openai.NewClientWithConfig(config), context.Background()
	var content bytes.Buffer
	if !streamed {
		reply, err := client.CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
		if i := firstChoice(len(reply.Choices), func(i int) int { return reply.Choices[i].Index }); i >= 0 {
			content.WriteString(reply.Choices[i].Message.Content)
			for _, part := range reply.Choices[i].Message.MultiContent {
				content.WriteString(part.Text)
			}
		}
		return content.String(), err
	}
	stream, err := client.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	if err != nil {
		return "", err
	}
	defer func() { _ = stream.Close() }()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return content.String(), nil
		} else if err != nil {
			return content.String(), err
		}
		for _, choice := range chunk.Choices {
			if choice.Index == 0 {
				content.WriteString(choice.Delta.Content)
			}
		}
	}
}

func firstChoice(count int, indexOf func(int) int) int {
	for i := range count {
		if indexOf(i) == 0 {
			return i
		}
	}
	return -1
}

// playback answers any request with a recorded body, and touches no network.
type playback []byte

// Do implements openai.HTTPDoer.
func (p playback) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(p))}, nil
}
