package secret

import (
	"regexp"
	"slices"
	"strings"
)

// span is where a secret stands in a text. What gave it away, such as its name, begins at clue.
type span struct {
	clue, start, end int
	replacement      string
}

const valuePattern = `(?:(?i:bearer|basic) +)?(\[["'][^\]\n]*["']|\[?"[^"\n]*"|\[?'[^'\n]*'|[^\s"';&]*[^\s"';&,)}])`

var (
	// A user without a password is a token, as in https://TOKEN@github.com, if it is that long.
	userinfo  = regexp.MustCompile(`://[^\s/:@"\\]*:([^\s/"\\]+|\d*[^\s\d/"\\\[\]:?,][^\s@"\\]*)@|://([^\s/:@"\\]{16,})@`)
	parameter = regexp.MustCompile(`(?:[?&]|\\u0026)([\w.-]+)=([^\s&"'\\]+)`)

	// A flag is followed by its value, in a command line or in a list of words.
	flagName = regexp.MustCompile(`(?:^|[\s"'\[=])(--[\w-]+)(?:=|["']?,?(?:[ \t]|\\\n)+)`)
	// A name is followed by its value in a dump of settings, of headers or of the environment.
	settingName = regexp.MustCompile(`([A-Za-z_][\w.-]*)["']?[ \t]*[:=][ \t]*`)
	value       = regexp.MustCompile(`^` + valuePattern)
	quoted      = regexp.MustCompile(`^\[?["'](?:(?i:bearer|basic) +)?(.*)["']$`)
	noValue     = regexp.MustCompile(`^(?i:|none|null|nil|<nil>|true|false|yes|no|on|off|not|unset|disabled|enabled|required|auto|\[\]|\*+.*|[-$].*)(,.*)?$`)

	// These give themselves away: curl's user and password, a bearer token, and the keys of OpenAI, the hub and GitHub.
	selfEvident = regexp.MustCompile(`\s(?:-u|--user)[ =]["']?[^\s:$]+:([^\s"'$]*[A-Za-z][^\s"']*)|\bBearer +([\w.~+/=-]*\d[\w.~+/=-]*)|` +
		`\b(sk-[\w-]{16,}|hf_[A-Za-z\d]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,})`)
)

// captured returns the one group of each match that took part in it.
func captured(pattern *regexp.Regexp, text string) (found []span) {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		group := 2 + slices.IndexFunc(match[2:], func(offset int) bool { return offset >= 0 })
		found = append(found, span{match[0], match[group], match[group+1], Redacted})
	}
	return found
}

func inURLs(text string) []span {
	if !strings.ContainsAny(text, "@?") {
		return nil
	}
	found := captured(userinfo, text)
	for _, match := range parameter.FindAllStringSubmatchIndex(text, -1) {
		if IsName(text[match[2]:match[3]]) {
			found = append(found, span{match[0], match[4], match[5], Redacted})
		}
	}
	return slices.DeleteFunc(found, func(s span) bool { return text[s.start] == '$' })
}

// named finds the values that follow a secret's name.
func named(pattern *regexp.Regexp, text string, isSecret func(name string) bool) (found []span) {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if !isSecret(text[match[2]:match[3]]) {
			continue
		}
		at := value.FindStringSubmatchIndex(text[match[1]:])
		if at == nil {
			continue
		}
		start, end := match[1]+at[2], match[1]+at[3]
		if inner := quoted.FindStringSubmatchIndex(text[start:end]); inner != nil {
			start, end = start+inner[2], start+inner[3]
		}
		if !noValue.MatchString(text[start:end]) {
			found = append(found, span{match[0], start, end, Redacted})
		}
	}
	return found
}

func isSecretSetting(name string) bool {
	if name == strings.ToUpper(name) {
		return len(name) > len("TOKEN") && IsName(name)
	}
	return unmistakableName.MatchString(snakeCase(name))
}

// recognise finds the secrets that show as such by their form or by their name.
func recognise(text string) []span {
	return slices.Concat(inURLs(text), captured(selfEvident, text), named(flagName, text, IsName), named(settingName, text, isSecretSetting))
}
