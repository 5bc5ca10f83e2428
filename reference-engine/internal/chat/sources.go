package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// sources are the texts of a model's templates: the one named default, and the one named tool_use.
type sources struct{ plain, withTools string }

// Source returns the text of a model's default template, and of its template named tool_use if it has one.
func Source(source *checkpoint.Checkpoint) (plain, withTools string, err error) {
	found, err := findSources(source)
	return found.plain, found.withTools, err
}

func findSources(source *checkpoint.Checkpoint) (sources, error) {
	var found sources
	var err error
	if source.Format() == checkpoint.GGUF {
		found.plain, _ = source.Metadata().String("tokenizer.chat_template")
		found.withTools, _ = source.Metadata().String("tokenizer.chat_template.tool_use")
	} else if found, err = folderSources(source); err != nil {
		return sources{}, err
	}
	if found.plain == "" {
		return sources{}, ErrNoTemplate
	}
	return found, nil
}

// folderSources prefers template files to tokenizer_config.json, as transformers does.
func folderSources(source *checkpoint.Checkpoint) (sources, error) {
	plain, plainErr := readOptional(source, "chat_template.jinja")
	withTools, toolsErr := readOptional(source, "additional_chat_templates/tool_use.jinja")
	if err := cmp.Or(plainErr, toolsErr); err != nil || plain != nil {
		return sources{string(plain), string(withTools)}, err
	}
	config, err := readOptional(source, "tokenizer_config.json")
	if err != nil || config == nil {
		return sources{}, err
	}
	found, err := configSources(config)
	if err != nil {
		return sources{}, fmt.Errorf("tokenizer_config.json: %w", err)
	}
	return found, nil
}

func configSources(data []byte) (sources, error) {
	var config struct {
		Template json.RawMessage `json:"chat_template"`
	}
	if err := checkpoint.ParseJSON(data, &config); err != nil || config.Template == nil {
		return sources{}, err
	}
	var found sources
	if json.Unmarshal(config.Template, &found.plain) == nil {
		return found, nil
	}
	var list []struct{ Name, Template string }
	if json.Unmarshal(config.Template, &list) != nil {
		return sources{}, errors.New("chat_template is neither a string nor a list of named templates")
	}
	for _, entry := range list {
		switch entry.Name {
		case "default":
			found.plain = entry.Template
		case "tool_use":
			found.withTools = entry.Template
		}
	}
	if found.plain == "" {
		return sources{}, errors.New(`no chat_template is named "default"`)
	}
	return found, nil
}

func readOptional(source *checkpoint.Checkpoint, name string) ([]byte, error) {
	data, err := source.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && path.Ext(name) == ".jinja" && !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", name)
	}
	return data, err
}
