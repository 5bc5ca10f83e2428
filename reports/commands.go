package reports

import (
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/oracles"
)

// Pasting one of these commands must not hand a key to a server that this process did not send it to.

func repeatCommand(program []string, run *history.Run, result oracles.Result) string {
	var withheld []string
	if target := run.Targets[targetIndex(run, result.Target)]; run.Stored || target.ChatURL != "" && target.KeyVariable != secret.TargetKey {
		withheld = append(withheld, secret.TargetKey)
	}
	flags := slices.Clone(run.Flags)
	if run.Stored {
		withheld = slices.Concat(withheld, []string{secret.ReferenceKey}, secret.HeaderVariables())
		// A stored run could name any of the reader's variables in a header.
		for i, word := range flags {
			if line, joined := strings.CutPrefix(word, "--header="); joined {
				flags[i] = "--header=" + string(secret.Header(line).Withheld())
			} else if i > 0 && flags[i-1] == "--header" {
				flags[i] = string(secret.Header(word).Withheld())
			}
		}
	}
	return shellescape.QuoteCommand(slices.Concat(
		secret.Withhold(withheld...), program, []string{"run", result.Target}, flags,
		[]string{"--seed", strconv.FormatUint(run.Seed, 10), "--filter", result.Case},
	))
}
