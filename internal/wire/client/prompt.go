package client

import (
	"context"

	"github.com/tidwall/sjson"
)

// Prompt returns the text that a server, named as Probe does, makes of a chat request. It is "" if the server has no route for that, or refuses.
func (c *Client) Prompt(ctx context.Context, server string, request []byte) string {
	switch server {
	case "llama.cpp":
		return c.lookUp(ctx, c.address.root+"/apply-template", request).Get("prompt").Str
	case "ollama":
		request, _ = sjson.SetBytes(request, "_debug_render_only", true) // The path is valid.
		return c.lookUp(ctx, c.ChatURL(), request).Get("_debug_info.rendered_template").Str
	}
	return ""
}
