package reports

import (
	"regexp"
	"slices"
	"strconv"

	"al.essio.dev/pkg/shellescape"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

// Pasting one of these commands must not hand a key to a server that this process did not send it to.

func repeatCommand(program []string, run *history.Run, result oracles.Result) string {
	var withheld []string
	if target := run.Targets[targetIndex(run, result.Target)]; run.Stored || target.ChatURL != "" && target.KeyVariable != secret.TargetKey {
		withheld = append(withheld, secret.TargetKey)
	}
	if run.Stored {
		withheld = append(withheld, secret.ReferenceKey)
	}
	return shellescape.QuoteCommand(slices.Concat(
		secret.Withhold(withheld...), program, []string{"run", result.Target}, run.Flags,
		[]string{"--seed", strconv.FormatUint(run.Seed, 10), "--filter", result.Case},
	))
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func resendCommand(run *history.Run, target history.Target, api wire.API, requestFile string) string {
	words := []string{"curl", api.URL(target.ChatURL), "-H", "Content-Type: application/json"}
	for _, header := range api.Headers() {
		words = append(words, "-H", header)
	}
	command, key := shellescape.QuoteCommand(append(words, "--data-binary", "@"+requestFile)), "$"+target.KeyVariable
	switch {
	case !variableName.MatchString(target.KeyVariable):
		return command
	// A stored run could pair any of the reader's variables with any URL.
	case run.Stored:
		key = "YOUR-KEY"
	}
	if api.KeyHeader() != "" {
		command += ` -H "` + api.KeyHeader() + ": " + key + `"`
	}
	return command + ` -H "Authorization: Bearer ` + key + `"`
}
