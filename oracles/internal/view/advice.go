package view

// BetterReference names what would settle a doubt, without asking for a flag that was given or refused.
func (v *Case) BetterReference() string {
	if v.HasEngine() && v.Reference.OnlyScores {
		return "a reference that fits the memory"
	}
	if v.Reference != nil {
		return "the bundled engine"
	}
	return v.Target.ReferenceFlag()
}

// EngineAdvice ends the skip of a check for which no server or baseline can take the engine's place.
func (v *Case) EngineAdvice() string {
	if v.Reference != nil || v.Target.FilesGiven {
		return ""
	}
	return "; pass --weights"
}
