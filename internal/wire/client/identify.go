package client

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

const (
	// lookupTimeout limits the model list, and the native routes taken together.
	lookupTimeout   = 5 * time.Second
	maxSettingBytes = 2 << 10
	maxSettings     = 64
)

// identify adds what the server says about itself. Whatever it will not say stays unknown.
func (c *Client) identify(ctx context.Context, first probeResult, found *Capabilities) {
	entry := entryFor(c.listModels(ctx), "id", found.Model)
	found.ContextLength = firstCount(entry, "max_model_len", "meta.n_ctx", "context_length")
	found.TensorBytes = max(entry.Get("meta.size").Int(), 0)
	found.Parameters = max(entry.Get("meta.n_params").Int(), 0)

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	survey := &survey{client: c, found: found, settings: map[string]json.RawMessage{}}
	survey.keep(entry, "id", "root")
	owner := entry.Get("owned_by").Str
	readers := []func(context.Context) bool{survey.readLlamaCpp, survey.readOllama, survey.readSGLang, survey.readTGI, survey.readVersion}
	if owner == "vllm" {
		slices.Reverse(readers) // In its development mode, /server_info takes longer than we wait.
	}
	for _, read := range readers {
		if read(ctx) {
			break
		}
	}

	if found.Server == "" && slices.Contains([]string{"vllm", "sglang", "llamacpp", "inferdiff"}, owner) {
		found.Server = owner
	}
	found.Server = printable(cmp.Or(found.Server, c.secrets.scrubText(first.header.Get("Server"))))
	found.Version = printable(cmp.Or(found.Version, Release(first.reply.Fingerprint)))
	found.Quantization = printable(found.Quantization)
	if len(survey.settings) > 0 {
		found.Settings, _ = json.Marshal(survey.settings) // every value was checked when kept
	}
}

var vllmFingerprint = regexp.MustCompile(`^vllm-(\d[^-]*)-`)

// Release takes the version out of vLLM's fingerprint, which also has its name and a hash of its flags. Any other text stays as it is.
func Release(fingerprint string) string {
	if match := vllmFingerprint.FindStringSubmatch(fingerprint); match != nil {
		return match[1]
	}
	return fingerprint
}

// listModels returns the entries of /v1/models that have a name.
func (c *Client) listModels(ctx context.Context) []gjson.Result {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	models := c.lookUp(ctx, c.address.api+modelsPath, nil).Get("data").Array()
	return slices.DeleteFunc(models, func(model gjson.Result) bool { return model.Get("id").Str == "" })
}

// lookUp returns a route's JSON, or an empty result.
func (c *Client) lookUp(ctx context.Context, url string, body []byte) gjson.Result {
	response := c.fetch(ctx, url, body)
	if response.Failure != nil || response.Status != http.StatusOK || !json.Valid(response.Body) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(response.Body)
}

// entryFor finds the named model in a list. A list of one describes the server
// whatever it is called, since such servers take any name.
func entryFor(models []gjson.Result, key, name string) gjson.Result {
	for _, model := range models {
		if listed := model.Get(key).Str; len(models) == 1 || listed == name || listed == name+":latest" {
			return model
		}
	}
	return gjson.Result{}
}

func firstCount(object gjson.Result, paths ...string) int {
	for _, path := range paths {
		if count := int(object.Get(path).Int()); count > 0 {
			return count
		}
	}
	return 0
}

// survey reads the routes that servers have besides OpenAI's. Each reader
// reports whether its route exists and has the expected shape.
type survey struct {
	client   *Client
	found    *Capabilities
	settings map[string]json.RawMessage
}

func (s *survey) get(ctx context.Context, path string) gjson.Result {
	return s.client.lookUp(ctx, s.client.address.root+path, nil)
}

// keep copies the named fields to the settings. Fields are always picked by
// name, because these routes can also hold the server's own keys.
func (s *survey) keep(object gjson.Result, names ...string) {
	for _, name := range names {
		if value := object.Get(name); value.Type != gjson.Null {
			s.set(name, json.RawMessage(value.Raw))
		}
	}
}

func (s *survey) set(name string, value any) {
	if encoded, err := json.Marshal(value); err == nil && len(name)+len(encoded) <= maxSettingBytes && len(s.settings) < maxSettings {
		s.settings[name] = json.RawMessage(secret.HideInURLs(string(encoded)))
	}
}

func (s *survey) readLlamaCpp(ctx context.Context) bool {
	path := "/props"
	if s.found.Model != "" {
		path += "?model=" + url.QueryEscape(s.found.Model) // needed when it routes between models
	}
	props := s.get(ctx, path)
	defaults := props.Get("default_generation_settings")
	if !defaults.IsObject() {
		return false
	}
	s.found.Server, s.found.Version = "llama.cpp", props.Get("build_info").Str
	s.found.ContextLength = cmp.Or(firstCount(defaults, "n_ctx"), s.found.ContextLength)
	s.found.Template = props.Get("chat_template").Str + props.Get("chat_template_tool_use").Str
	s.keep(props, "model_path", "total_slots")
	if s.get(ctx, strings.Replace(path, "props", "lora-adapters", 1)).Get("#(scale!=0).path").Str != "" {
		s.set("adapted", true)
	}
	s.keep(defaults.Get("params"), "temperature", "top_k", "top_p", "min_p", "typical_p", "repeat_penalty", "repeat_last_n",
		"presence_penalty", "frequency_penalty", "dry_multiplier", "xtc_probability", "mirostat", "samplers")
	return true
}

func (s *survey) readOllama(ctx context.Context) bool {
	version := s.get(ctx, "/api/version").Get("version").Str
	if version == "" {
		return false
	}
	s.found.Server, s.found.Version = "ollama", version

	question, _ := json.Marshal(map[string]string{"model": s.found.Model})
	shown := s.client.lookUp(ctx, s.client.address.root+"/api/show", question)
	if level := shown.Get("details.quantization_level").Str; level != "unknown" {
		s.found.Quantization = level
	}
	s.found.Parameters = max(shown.Get(`model_info.general\.parameter_count`).Int(), 0)
	s.keep(shown, "system")
	parameters := modelfileParameters(shown.Get("parameters").Str)
	s.set("parameters", parameters)
	if strings.Contains(shown.Get("modelfile").Str, "\nADAPTER ") {
		s.set("adapted", true)
	}
	for line := range strings.Lines(shown.Get("modelfile").Str) {
		if path, ok := strings.CutPrefix(line, "FROM "); ok {
			s.set("model_path", strings.TrimSpace(path))
			break
		}
	}

	// The length in model_info is the one that the model was trained for, not the one in use.
	loaded := entryFor(s.get(ctx, "/api/ps").Get("models").Array(), "name", s.found.Model)
	s.found.ContextLength = firstCount(loaded, "context_length")
	if window, ok := parameters["num_ctx"].(float64); ok && s.found.ContextLength == 0 {
		s.found.ContextLength = max(int(window), 0)
	}
	return true
}

// modelfileParameters reads lines of a name and a value. Only "stop" may repeat.
func modelfileParameters(text string) map[string]any {
	parameters := map[string]any{}
	var stops []any
	for line := range strings.Lines(text) {
		name, written, ok := strings.Cut(strings.TrimSpace(line), " ")
		if !ok {
			continue
		}
		var value any
		if json.Unmarshal([]byte(written), &value) != nil {
			value = strings.TrimSpace(written)
		}
		if name == "stop" {
			stops = append(stops, value)
			value = stops
		}
		parameters[name] = value
	}
	return parameters
}

func (s *survey) readSGLang(ctx context.Context) bool {
	for _, path := range []string{"/server_info", "/get_server_info"} {
		info := s.get(ctx, path)
		if info.Get("model_path").Str == "" {
			continue
		}
		s.found.Server, s.found.Version = "sglang", info.Get("version").Str
		s.found.Quantization, s.found.NoToolParser = info.Get("quantization").Str, info.Get("tool_call_parser").Raw == "null"
		s.keep(info, "model_path", "dtype", "kv_cache_dtype", "tp_size", "attention_backend", "sampling_defaults",
			"speculative_algorithm", "speculative_num_draft_tokens", "reasoning_parser", "tool_call_parser",
			"enable_deterministic_inference", "allow_auto_truncate", "disable_radix_cache", "chunked_prefill_size")
		return true
	}
	return false
}

func (s *survey) readTGI(ctx context.Context) bool {
	info := s.get(ctx, "/info")
	if info.Get("router").Str == "" {
		return false
	}
	s.found.Server, s.found.Version = "tgi", info.Get("version").Str
	s.found.ContextLength = cmp.Or(firstCount(info, "max_total_tokens"), s.found.ContextLength)
	s.keep(info, "model_id", "model_sha", "sha", "max_input_tokens")
	return true
}

// readVersion reads vLLM's route, which is too plain to say whose it is.
func (s *survey) readVersion(ctx context.Context) bool {
	s.found.Version = s.get(ctx, "/version").Get("version").Str
	return s.found.Version != ""
}
