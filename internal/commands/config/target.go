package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	_ "github.com/inferdiff/inferdiff/reference-engine/puppet" // for its name, and with it the canary's
)

// Target is a named server. It has a URL or a Launch command.
type Target struct {
	Name   string
	URL    string
	Launch *launch.Command
	// Server is the URL without its credentials, or the command, for showing.
	Server string
	Model  string
	API    string
	// KeyVariable is the environment variable with the API key, and KnownFailing the path of a list. Either may be "".
	KeyVariable, KnownFailing string
	Declared                  history.Declared
	// Headers are lines such as "X-Key: ${KEY}".
	Headers []string

	node    *strictyaml.Node
	folder  string // the file's
	weights string
}

type targetFields struct {
	URL    string           `json:"url"`
	Launch *strictyaml.Node `json:"launch"`
	Ready  *strictyaml.Node `json:"ready"`
	Env    *strictyaml.Node `json:"env"`
	Dir    string           `json:"dir"`

	Model        string `json:"model"`
	API          string `json:"api" oneof:"chat,responses,messages"`
	Weights      string `json:"weights"`
	KeyVariable  string `json:"api_key_env"`
	KnownFailing string `json:"known_failing"`

	Headers *strictyaml.Node `json:"headers"`

	declaredFields
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (f *File) decodeTarget(name string, node *strictyaml.Node) (_ *Target, err error) {
	var fields targetFields
	if err := node.Decode("a target", &fields); err != nil {
		return nil, err
	}
	for _, pair := range node.Pairs {
		if pair.Value.Kind == strictyaml.Text && strings.TrimSpace(pair.Value.Value) == "" {
			return nil, pair.Value.Errorf("%s is empty", pair.Key.Value)
		}
	}
	t := &Target{Name: name, Model: fields.Model, API: fields.API, KeyVariable: fields.KeyVariable, node: node, folder: filepath.Dir(f.Path), weights: fields.Weights}
	if t.Declared, err = fields.declared(nil); err != nil {
		return nil, err
	}
	if t.Headers, err = decodeHeaders(fields.Headers); err != nil {
		return nil, err
	}
	if fields.KnownFailing != "" {
		t.KnownFailing = t.path(fields.KnownFailing)
	}
	if t.KeyVariable != "" && !variableName.MatchString(t.KeyVariable) {
		return nil, node.Get("api_key_env").Errorf("api_key_env must be the name of an environment variable, without $, and not the key")
	}
	if fields.URL != "" {
		url := fields.URL
		if fields.Launch != nil {
			url = strings.ReplaceAll(url, launch.Port, "1")
		}
		if t.Server, err = client.PublicURL(url); err != nil {
			return nil, node.Get("url").Errorf("%v", err)
		}
	}
	if fields.Launch != nil {
		return t, t.decodeLaunch(fields)
	}
	if t.URL = fields.URL; t.URL == "" {
		return nil, node.Errorf(`a target needs "url" or "launch"`)
	}
	for _, key := range []string{"ready", "env", "dir"} {
		if value := node.Get(key); value != nil {
			return nil, value.Errorf(`%s is only for a target with "launch"`, key)
		}
	}
	return t, nil
}

// path resolves a path as the file means it: from its own folder, or from the home folder after "~/".
func (t *Target) path(written string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(written+"/", "~/") {
		return filepath.Join(home, written[1:])
	}
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(t.folder, written)
}

// CheckPaths looks for what the target needs on this machine. Load does not, since one file serves several machines.
func (t *Target) CheckPaths() error {
	if dir := t.node.Get("dir"); dir != nil {
		if info, err := os.Stat(t.Launch.Dir); err != nil || !info.IsDir() {
			return dir.Errorf("there is no folder %s", t.Launch.Dir)
		}
	}
	if t.KnownFailing != "" && !exists(t.KnownFailing) {
		return t.node.Get("known_failing").Errorf("there is no file %s", t.KnownFailing)
	}
	return nil
}

// WrittenWeights returns the weights as the file gives them.
func (t *Target) WrittenWeights() string { return secret.HideInURLs(t.weights) }

// hubID matches what starts like owner/name. The engine reads the rest.
var hubID = regexp.MustCompile(`^(https://|\w[\w.-]*/\w)`)

// Weights returns what the target's reference loads, or "".
func (t *Target) Weights() (string, error) {
	path := t.path(t.weights)
	first, _, _ := strings.Cut(t.weights, "/")
	switch {
	case t.weights == "" || checkpoint.IsEmbedded(t.weights):
		return t.weights, nil
	case exists(path) && checkpoint.IsEmbedded(path):
		return "./" + path, nil
	case exists(path):
		return path, nil
	// If its first part is a folder, it is a mistyped path. The engine would also look in the current folder.
	case hubID.MatchString(t.weights) && !exists(t.path(first)) && !exists(t.weights):
		return t.weights, nil
	}
	return "", t.node.Get("weights").Errorf("there is no file or folder %s", t.path(t.WrittenWeights()))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
