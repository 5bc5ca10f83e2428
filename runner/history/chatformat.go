package history

// ChatFormat is how a model marks up its conversations, as its own tokenizer and template show.
type ChatFormat struct {
	// Markers must never show in a reply.
	Markers []string `json:"markers,omitempty"`
	// EndOfTurn are the markers that end a reply.
	EndOfTurn []string `json:"end_of_turn,omitempty"`
	// Roles are the words that the template writes after a marker, such as "user".
	Roles []string `json:"roles,omitempty"`
	// Tools says whether the template shows a request's tools in the prompt, and System whether it accepts a system
	// message and shows it. They are nil if that is not known.
	Tools  *bool `json:"tools,omitempty"`
	System *bool `json:"system,omitempty"`
	// Problem says why the template could not be rendered.
	Problem string `json:"problem,omitempty"`
}
