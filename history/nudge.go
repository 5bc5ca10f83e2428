package history

// Setting is a number of the forward pass that a server may get wrong.
type Setting string

// The scales multiply the model's own, so that theirs is 1.
const (
	RopeBase       Setting = "rope_base"
	RopeScale      Setting = "rope_scale"
	NormEpsilon    Setting = "norm_epsilon"
	AttentionScale Setting = "attention_scale"
	ResidualScale  Setting = "residual_scale"
	LogitScale     Setting = "logit_scale"
)

// NudgedPositions is the most of a reply's positions that a nudge covers.
const NudgedPositions = 48

// Nudge is a reply replayed with one setting changed.
type Nudge struct {
	Exchange int     `json:"exchange"`
	Setting  Setting `json:"setting"`
	Value    float64 `json:"value"`
	// Logprobs has one for each claim of the replay's first positions. It is empty if the reference refused the value.
	Logprobs [][]float32 `json:"logprobs,omitempty"`
}
