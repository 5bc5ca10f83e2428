package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Stream opens a file of a snapshot for reading from its start, and caches nothing.
func (c *Client) Stream(ctx context.Context, s *Snapshot, name string) (body io.ReadCloser, err error) {
	err = c.retry(ctx, func() (bool, error) {
		response, err := c.send(ctx, http.MethodGet, c.fileAddress(s, name), nil, time.Minute) //nolint:bodyclose // The caller closes it.
		if err != nil {
			return false, err
		}
		if body = response.Body; response.StatusCode != http.StatusOK {
			_ = body.Close() // The status says enough.
			return false, Unavailable(fmt.Errorf("the hub answers %s", response.Status))
		}
		return false, nil
	})
	return body, err
}
