// Package secret recognises credentials, to keep them out of logs, errors and printed commands.
package secret

import (
	"os"
	"regexp"
	"strings"
)

// The variables that hold the keys of the servers on the command line.
const (
	TargetKey    = "INFERDIFF_API_KEY"
	ReferenceKey = "INFERDIFF_REFERENCE_API_KEY"
)

// Withhold returns the words that, put before a shell command, keep those of the variables that are set from it.
func Withhold(variables ...string) (words []string) {
	for _, variable := range variables {
		if os.Getenv(variable) != "" {
			words = append(words, variable+"=")
		}
	}
	return words
}

// These match names as snakeCase spells them. A word may have a prefix run into it, as in PGPASSWORD.
var (
	secretName = regexp.MustCompile(`password|passwd|passphrase|secret|credential|authorization|connection_?string|` +
		`(key|token|pass|pwd|auth|dsn|cookie|creds|jwt)\d*(_|$)|(^|_)(api_?keys|pat|pw|sig|signature)(_|$)`)
	// Names of where a secret is kept, of a model's tokens, and words that only end like a secret's name.
	innocentName = regexp.MustCompile(`(file|path|dir|sock|_type|_mode|_method|_length|_limit|_count|token_ids?)$|` +
		`(^|_)(bos|eos|eot|pad|unk|sep|mask|stop|end|special|image|max|per|first|public|gpg|cache)_(token|key)|key_value|` +
		`(^|_)(bypass|compass|monkey|hotkey|oldpwd)(_|$)`)
	// What a log may set with ":" or "=". Servers print the words key, token and pass in their other senses all the time.
	unmistakableName = regexp.MustCompile(`(password|passwd|passphrase|secret|credentials?|authorization|(^|_)pwd|` +
		`(api|access|secret|private|account|license|licence)_?keys?|(hf|hub|api|auth|access|bearer|refresh|session)_?token)$`)

	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
)

func snakeCase(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "_", ".", "_").Replace(wordStart.ReplaceAllString(name, "${1}_${2}")))
}

// IsName reports whether a variable, flag or query parameter of this name is likely to hold a secret.
func IsName(name string) bool {
	words := snakeCase(name)
	return name != "PWD" && secretName.MatchString(words) && !innocentName.MatchString(words)
}
