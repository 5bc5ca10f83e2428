package oracles

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
)

type (
	// Stage is a part of a server.
	Stage = verdicts.Stage
	// Diagnosis is where the evidence puts a fault.
	Diagnosis = verdicts.Diagnosis
)

// The stages, in the order in which a request meets them.
const (
	Template    = verdicts.Template
	Tokenizer   = verdicts.Tokenizer
	Weights     = verdicts.Weights
	ForwardPass = verdicts.ForwardPass
	Cache       = verdicts.Cache
	Sampler     = verdicts.Sampler
	StopLogic   = verdicts.StopLogic
	Parser      = verdicts.Parser
)

// WeightsAdvice is the next step where a server, a baseline or no reference leaves several stages.
const WeightsAdvice = "to tell the stages apart, run `inferdiff explain` on this run with --weights and the model's files"

// Diagnose starts from what a failure's summary says, if it says where to look, and strikes out more stages by the rest
// of the run. wrong are the replies that show the failure.
func Diagnose(c *history.Case, failure Result, wrong []*history.Sample, run *RunFindings) Diagnosis {
	return run.Refine(diagnosis.Of(c, failure, wrong), wrong)
}

// RunFindings is what a target's replies in all the cases show.
type RunFindings = diagnosis.Run

// DiagnoseRun takes the replies of all the cases as if they were those of one.
func DiagnoseRun(whole *history.Case) *RunFindings { return diagnosis.OfRun(whole) }

// DiagnoseCounts tells the template from the tokenizer by the counts of all of a run's prompts. It leaves no stage if they do not tell.
func DiagnoseCounts(whole *history.Case) Diagnosis { return diagnosis.OfShapes(whole) }

// OffByOne reports whether all of a run's prompts have one token too many, or all have one too few.
func OffByOne(whole *history.Case) bool { return diagnosis.OffByOne(whole) }

// AboutTokens reports whether a check fails when the model is made to say something else, so that a replay bears on it.
func AboutTokens(check string) bool { return diagnosis.AboutTokens(check) }

// NotNumbers reports whether a diagnosis is that of logits that are flat or not numbers.
func NotNumbers(d Diagnosis) bool { return diagnosis.NotNumbers(d) }

// RepeatsAgree reports whether a case's greedy requests mostly got the same reply again, and whether any was sent again.
func RepeatsAgree(c *history.Case) (agree, known bool) { return diagnosis.RepeatsAgree(c) }

// Likeness is how far the control of departed moves the logprobs of own as the target's are moved, from -1 to 1.
func Likeness(own, departed []history.Position) float64 { return diagnosis.Likeness(own, departed) }

// Fingerprint is by how many standard errors the target's logprobs follow the rounding of rounded, beyond all that they
// share with blurred, a pass with flatter attention.
func Fingerprint(own, rounded, blurred []history.Position) float64 {
	return diagnosis.Fingerprint(own, rounded, blurred)
}
