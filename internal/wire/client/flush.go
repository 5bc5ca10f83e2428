package client

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
)

// A server will not flush while it holds a request, as it may for a moment after a client has hung up.
const (
	flushTries = 10
	flushPause = 100 * time.Millisecond
)

// Flush empties the prefix cache by vLLM's route or by SGLang's, and reports whether the server says that it did.
func (c *Client) Flush(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, path := range []string{"/reset_prefix_cache", "/flush_cache"} {
		for range flushTries {
			response := c.fetch(ctx, c.address.root+path, []byte("{}"))
			if response.Status != http.StatusBadRequest && gjson.GetBytes(response.Body, "success").Type != gjson.False {
				if acknowledges(response) {
					return true
				}
				break
			}
			time.Sleep(flushPause)
		}
	}
	return false
}

// acknowledges is false for the page or the error with which some servers and proxies answer every unknown route.
func acknowledges(response Response) bool {
	body := bytes.TrimSpace(response.Body)
	return response.Failure == nil && response.Status == http.StatusOK &&
		(len(body) == 0 || gjson.GetBytes(body, "success").Bool() || bytes.HasPrefix(body, []byte("Cache flushed")))
}
