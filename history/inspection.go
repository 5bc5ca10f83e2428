package history

// Inspection is the check of the files that a target is said to have loaded.
type Inspection struct {
	Path string `json:"path"`
	// Files are those that hold weights.
	Files []File `json:"files"`
	// Original says what they were compared with, if anything. Verified is set if all of them equal it.
	Original string `json:"original,omitempty"`
	Verified bool   `json:"verified,omitempty"`
	// Damage is what is wrong, and Unchecked what could be neither cleared nor convicted.
	Damage    Findings `json:"damage,omitzero"`
	Unchecked Findings `json:"unchecked,omitzero"`

	// Served is the path that the server says it loaded, if it says.
	Served string `json:"served,omitempty"`
	// Relation is how that path relates to the files. It is "" if there is no telling, as for a server on another machine.
	Relation Relation `json:"relation,omitempty"`
}

// Findings are the first few findings of one severity, and the number of them all.
type Findings struct {
	Count int       `json:"count"`
	First []Finding `json:"first"`
}

// Finding is one thing that an inspection found. Text has the other fields in words.
type Finding struct {
	File   string `json:"file,omitempty"`
	Tensor string `json:"tensor,omitempty"`
	Count  int64  `json:"count,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Text   string `json:"text"`
}

// Relation is how the files that a server names relate to those that were inspected.
type Relation string

// The relations that can be known.
const (
	SameFiles  Relation = "same"
	OtherFiles Relation = "other"
)
