// Package apikey chooses the API key that each server of a run is sent.
package apikey

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

const (
	openAIKey    = "OPENAI_API_KEY"
	openAIBase   = "OPENAI_BASE_URL"
	openAIOrigin = "https://api.openai.com"
)

// Server is a target or the reference, as far as its key depends on it.
type Server struct {
	Name, URL string
	// KeyVariable is the variable that it names for its key, or "".
	KeyVariable string
	// Launched marks one that the run starts, and Indirect one that only a stored run names.
	Launched, Indirect bool
}

// Servers are all those of a run.
type Servers struct {
	Targets   []Server
	Reference *Server
}

// Key is what one server is sent. A key belongs to one origin: a scheme, a host and a port.
type Key struct {
	// Value and Variable are "" if no key is sent.
	Value, Variable string
	// Advice says what to do if the server wants a key, or another one.
	Advice string
}

func keyIn(variable string) Key {
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		return Key{value, variable, "set " + variable + " to a valid one"}
	}
	return Key{Advice: "set " + variable}
}

// KeyFor chooses the key of a target or of the reference.
func (o Servers) KeyFor(given Server) (Key, error) {
	var key Key
	switch {
	case given.KeyVariable != "":
		if key = keyIn(given.KeyVariable); key.Value == "" {
			return key, unsetKeyError(given)
		}
	case given.Launched:
		key.Advice = "launch it without one, or name the key's variable as its api_key_env in inferdiff.yaml"
	default:
		key = o.usualKey(given)
	}
	if client.HasLogin(given.URL) {
		key.Value, key.Variable = "", "" // The login takes its place.
	}
	if (key.Value != "" || client.HasLogin(given.URL)) && client.IsPlainByDefault(given.URL) {
		url, _ := client.PublicURL(given.URL) // It has just been parsed.
		return key, fmt.Errorf("%s would get its credentials unencrypted; begin its URL with https://, or with http:// if that is meant", strings.TrimPrefix(url, "http://"))
	}
	return key, nil
}

// Many keys are valid names of variables, but few are capitals in short words.
var plainlyAName = regexp.MustCompile(`^[A-Z\d]{0,15}(_[A-Z\d]{0,15})*$`)

func unsetKeyError(given Server) error {
	name := cmp.Or(given.Name, "a target")
	if plainlyAName.MatchString(given.KeyVariable) {
		return fmt.Errorf("%s takes its API key from %s, which is not set", name, given.KeyVariable)
	}
	return fmt.Errorf("%s takes its API key from a variable which is not set; its api_key_env must be the variable's name, and not the key", name)
}

// usualKey is that of a running server which names no variable of its own.
func (o Servers) usualKey(given Server) Key {
	origin, claimants := client.Origin(given.URL), o.claimants()
	isReference := o.Reference != nil && given.URL == o.Reference.URL && given.Name == o.Reference.Name
	var entitled []Key
	if isReference && !given.Indirect {
		entitled = append(entitled, keyIn(secret.ReferenceKey))
	}
	if slices.Equal(claimants, []string{origin}) {
		entitled = append(entitled, keyIn(secret.TargetKey))
	}
	if origin == openAIKeyOwner() {
		entitled = append(entitled, keyIn(openAIKey))
	}
	if i := slices.IndexFunc(entitled, func(key Key) bool { return key.Value != "" }); i >= 0 {
		return entitled[i]
	}
	var none Key
	switch {
	case len(entitled) > 0:
		if none = entitled[0]; !isReference && origin != openAIKeyOwner() && keyIn(openAIKey).Value != "" {
			none.Advice += fmt.Sprintf(" (%s goes only to %s, or to the server in %s)", openAIKey, openAIOrigin, openAIBase)
		}
	case given.Indirect && isReference:
		none.Advice = "no key goes to a server that only a stored run names, so pass it as --reference and set " + secret.ReferenceKey
	case given.Indirect:
		none.Advice = "no key goes to a server that only a stored run names, so give it after the run folder and set " + secret.TargetKey
	default:
		none.Advice = secret.TargetKey + " is for one server and the run has several, so give each its own variable in inferdiff.yaml, " +
			"as in 'targets: {NAME: {url: URL, api_key_env: VARIABLE}}', and run them by name"
	}
	return none
}

// openAIKeyOwner is where OpenAI's own libraries would send their key.
func openAIKeyOwner() string {
	return client.Origin(cmp.Or(strings.TrimSpace(os.Getenv(openAIBase)), openAIOrigin))
}

// claimants returns the origins of the targets that INFERDIFF_API_KEY could be meant for. Of several, none is sent it.
func (o Servers) claimants() (origins []string) {
	if o.Reference != nil && o.Reference.KeyVariable == secret.TargetKey {
		return nil
	}
	for _, target := range o.Targets {
		claims := target.KeyVariable == secret.TargetKey || !target.Launched && target.KeyVariable == "" && !target.Indirect
		if origin := client.Origin(target.URL); claims && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}
