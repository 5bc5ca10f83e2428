package runner

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/runner/internal/client"
)

const (
	openAIKey    = "OPENAI_API_KEY"
	openAIBase   = "OPENAI_BASE_URL"
	openAIOrigin = "https://api.openai.com"
)

// apiKey is what one server is sent. A key belongs to one origin: a scheme, a host and a port.
type apiKey struct {
	// value and variable are "" if no key is sent.
	value, variable string
	// advice says what to do if the server wants a key, or another one.
	advice string
}

func keyIn(variable string) apiKey {
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		return apiKey{value, variable, "set " + variable + " to a valid one"}
	}
	return apiKey{advice: "set " + variable}
}

// keyFor chooses the key of a target or of the reference.
func (o Options) keyFor(given Target) (apiKey, error) {
	var key apiKey
	switch {
	case given.KeyVariable != "":
		if key = keyIn(given.KeyVariable); key.value == "" {
			return key, unsetKeyError(given)
		}
	case given.Start != nil:
		key.advice = "launch it without one, or name the key's variable as its api_key_env in inferdiff.yaml"
	default:
		key = o.usualKey(given)
	}
	if client.HasLogin(given.URL) {
		key.value, key.variable = "", "" // The login takes its place.
	}
	if (key.value != "" || client.HasLogin(given.URL)) && client.IsPlainByDefault(given.URL) {
		url, _ := PublicURL(given.URL) // It has just been parsed.
		return key, fmt.Errorf("%s would get its credentials unencrypted; begin its URL with https://, or with http:// if that is meant", strings.TrimPrefix(url, "http://"))
	}
	return key, nil
}

// Many keys are valid names of variables, but few are capitals in short words.
var plainlyAName = regexp.MustCompile(`^[A-Z\d]{0,15}(_[A-Z\d]{0,15})*$`)

func unsetKeyError(given Target) error {
	name := cmp.Or(given.Name, "a target")
	if plainlyAName.MatchString(given.KeyVariable) {
		return fmt.Errorf("%s takes its API key from %s, which is not set", name, given.KeyVariable)
	}
	return fmt.Errorf("%s takes its API key from a variable which is not set; its api_key_env must be the variable's name, and not the key", name)
}

// usualKey is that of a running server which names no variable of its own.
func (o Options) usualKey(given Target) apiKey {
	origin, claimants := client.Origin(given.URL), o.claimants()
	isReference := o.Peer != nil && given.URL == o.Peer.URL && given.Name == o.Peer.Name
	var entitled []apiKey
	if isReference && !given.Indirect {
		entitled = append(entitled, keyIn(secret.ReferenceKey))
	}
	if slices.Equal(claimants, []string{origin}) {
		entitled = append(entitled, keyIn(secret.TargetKey))
	}
	if origin == openAIKeyOwner() {
		entitled = append(entitled, keyIn(openAIKey))
	}
	if i := slices.IndexFunc(entitled, func(key apiKey) bool { return key.value != "" }); i >= 0 {
		return entitled[i]
	}
	var none apiKey
	switch {
	case len(entitled) > 0:
		if none = entitled[0]; !isReference && origin != openAIKeyOwner() && keyIn(openAIKey).value != "" {
			none.advice += fmt.Sprintf(" (%s goes only to %s, or to the server in %s)", openAIKey, openAIOrigin, openAIBase)
		}
	case given.Indirect && isReference:
		none.advice = "no key goes to a server that only a stored run names, so pass it as --reference and set " + secret.ReferenceKey
	case given.Indirect:
		none.advice = "no key goes to a server that only a stored run names, so give it after the run folder and set " + secret.TargetKey
	default:
		none.advice = secret.TargetKey + " is for one server and the run has several, so give each its own variable in inferdiff.yaml, " +
			"as in 'targets: {NAME: {url: URL, api_key_env: VARIABLE}}', and run them by name"
	}
	return none
}

// openAIKeyOwner is where OpenAI's own libraries would send their key.
func openAIKeyOwner() string {
	return client.Origin(cmp.Or(strings.TrimSpace(os.Getenv(openAIBase)), openAIOrigin))
}

// claimants returns the origins of the targets that INFERDIFF_API_KEY could be meant for. Of several, none is sent it.
func (o Options) claimants() (origins []string) {
	if o.Peer != nil && o.Peer.KeyVariable == secret.TargetKey {
		return nil
	}
	for _, target := range o.Targets {
		claims := target.KeyVariable == secret.TargetKey || target.Start == nil && target.KeyVariable == "" && !target.Indirect
		if origin := client.Origin(target.URL); claims && !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return origins
}

// OnPeer returns the options that run the cases on the reference server alone, with the key that it has as the reference.
func (o Options) OnPeer() Options {
	peer := *o.Peer
	key, _ := o.keyFor(peer) // The run reports it.
	peer.KeyVariable, peer.Indirect = cmp.Or(peer.KeyVariable, key.variable), true
	o.Targets, o.Peer = []Target{peer}, nil
	return o
}
