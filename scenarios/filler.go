package scenarios

import "github.com/inferdiff/inferdiff/scenarios/internal/tasks"

// IsFiller reports whether a sentence of a generated prompt is padding, on which no right reply depends.
func IsFiller(sentence string) bool { return tasks.IsFiller(sentence) }
