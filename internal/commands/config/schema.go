package config

import "github.com/inferdiff/inferdiff/internal/text/schema"

// Schema returns the JSON Schema of inferdiff.yaml.
func Schema() schema.Object {
	target := schema.Of(targetFields{}, map[string]any{
		"url":    "Where the server is. With launch, it defaults to http://127.0.0.1:{port}.",
		"launch": schema.Said("A shell command, or a program and its arguments. {port} stands for a free port.", schema.Object{"type": []string{"string", "array"}}),
		"ready": schema.Said("How to tell that a launched server is ready.", schema.Of(readyFields{}, map[string]any{
			"path": "A path that answers once it is.", "timeout": "How long to wait, such as 10m.",
		})),
		"env":                   schema.Said("Variables to add to the command's environment.", schema.Object{"type": "object"}),
		"dir":                   "The command's working folder.",
		"model":                 "The model field of requests.",
		"weights":               "What the reference engine loads: a path, a hub id, canary or canary-hybrid.",
		"api_key_env":           "The environment variable that holds the API key.",
		"headers":               schema.Said("Headers for every request. ${NAME} is a secret from the environment.", schema.Object{"type": "object"}),
		"known_failing":         "The path of a list of known failures.",
		"context_length":        "The tokens that one request may take.",
		"kv_cache":              "The type of the server's KV cache, whose noise is then allowed.",
		"compression_threshold": "The prompt length in tokens above which the server may compress prompts.",
		"bit_deterministic":     "Fails any difference between repeats of a greedy request.",
		"quantization":          "What the server turns the weights into as it loads them, whose noise is then allowed.",
		"dedicated":             "Nobody else uses the server, so its prefix cache may be emptied.",
		"unsupported":           schema.Said("Features and request fields that the server lacks by design.", schema.Object{"type": []string{"string", "array"}}),
	})
	return schema.Document("inferdiff.yaml", schema.Of(fileFields{}, map[string]any{
		"format":  schema.Said("The format's version.", schema.Object{"maximum": Format}),
		"targets": schema.Said("Servers by name.", schema.Object{"type": []string{"object", "null"}, "additionalProperties": target}),
	}))
}
