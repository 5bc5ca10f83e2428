package config

import (
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func (t *Target) decodeLaunch(fields targetFields) error {
	t.Launch = &launch.Command{URL: fields.URL, Dir: t.path(fields.Dir), Hidden: []string{t.KeyVariable}}
	if err := t.decodeWords(fields.Launch); err != nil {
		return err
	}
	settings, err := t.decodeEnv(fields.Env)
	if err != nil {
		return err
	}
	t.Launch.Env = append(os.Environ(), settings...)
	told := strings.Join(slices.Concat(t.Launch.Words, settings), "\n")
	switch wanted := fields.URL == "" || strings.Contains(fields.URL, launch.Port); {
	case strings.Contains(told, "$"+launch.Port):
		return fields.Launch.Errorf("write %s without a $", launch.Port)
	case wanted && !strings.Contains(told, launch.Port):
		return fields.Launch.Errorf(`put %s in the command or in env, or give the "url" of its fixed port`, launch.Port)
	case !wanted && strings.Contains(told, launch.Port):
		return t.node.Get("url").Errorf("the server is told to listen on %s, so its url needs %[1]s too", launch.Port)
	}
	return t.decodeReady(fields.Ready)
}

func (t *Target) decodeWords(node *strictyaml.Node) error {
	if node.Kind == strictyaml.Text {
		t.Launch.Words, t.Server = launch.Shell(node.Value), secret.Hider{}.Hide(strings.TrimSpace(node.Value))
		return nil
	}
	if len(node.Items) == 0 {
		return node.Errorf("launch must be a command line, or a list of a program and its arguments")
	}
	for _, item := range node.Items {
		word, err := wordOf(item, "a word of launch")
		if err != nil {
			return err
		}
		t.Launch.Words = append(t.Launch.Words, word)
	}
	hider := secret.NewHider(t.Launch.Words, nil, nil)
	var shown []string
	for _, word := range t.Launch.Words {
		shown = append(shown, hider.Hide(word))
	}
	t.Server = strings.ReplaceAll(shellescape.QuoteCommand(shown), "'"+launch.Port+"'", launch.Port)
	return nil
}

// wordOf also takes a bare {port}, which to YAML is a mapping.
func wordOf(node *strictyaml.Node, what string) (string, error) {
	if len(node.Pairs) == 1 && node.Get("port") != nil && node.Get("port").Omitted() {
		return launch.Port, nil
	}
	return node.Word(what)
}

func (t *Target) decodeEnv(node *strictyaml.Node) ([]string, error) {
	pairs, err := pairsOf(node, "env")
	if err != nil {
		return nil, err
	}
	var settings []string
	for _, pair := range pairs {
		name := pair.Key.Value
		if !variableName.MatchString(name) {
			return nil, pair.Key.Errorf("a variable's name has only letters, digits and _; write it like NAME: value")
		}
		value, err := wordOf(pair.Value, name)
		if err != nil {
			return nil, err
		}
		settings = append(settings, name+"="+value)
		if !strings.Contains(value, launch.Port) {
			t.Launch.Hidden = append(t.Launch.Hidden, name)
		}
	}
	return settings, nil
}

type readyFields struct {
	Path    string `json:"path"`
	Timeout string `json:"timeout"`
}

func (t *Target) decodeReady(node *strictyaml.Node) error {
	if node == nil {
		return nil
	}
	var fields readyFields
	if err := node.Decode("ready", &fields); err != nil {
		return err
	}
	if t.Launch.ReadyPath = fields.Path; node.Get("path") != nil && !strings.HasPrefix(fields.Path, "/") {
		return node.Get("path").Errorf("path must start with a slash, like /health")
	}
	if timeout := node.Get("timeout"); timeout != nil {
		if t.Launch.Timeout, _ = time.ParseDuration(fields.Timeout); t.Launch.Timeout <= 0 {
			return timeout.Errorf("timeout must be a time with a unit, like 90s or 10m")
		}
	}
	return nil
}
