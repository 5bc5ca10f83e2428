package oracles

import (
	"github.com/inferdiff/inferdiff/oracles/internal/agreement"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// toolAgreement compares how often the target and the reference call tools, and how often validly, and with what, on requests whose
// right calls nobody knows. Two healthy servers differ whenever they sample, but in both directions alike.
type toolAgreement struct{}

func (*toolAgreement) Judge(v *view.Case) Result {
	a := agreement.Count(v)
	v.Needs.Round = v.ReferenceAnswers() && a.Offered > 0 && !a.Settled()
	result := a.Result()
	result.Sum = a
	return result
}
