package view

// StaleBaseline says why a healthy target need not reply as the baseline that is its reference did, or is "".
func (v *Case) StaleBaseline() string {
	if v.Reference == nil || v.Reference.Server == nil || !v.Reference.Server.Recorded {
		return ""
	}
	baseline := v.Reference.Server
	if baseline.EarlierCanary {
		return "the baseline is of an earlier canary than this inferdiff exports; pass the server's as --weights, or record the baseline anew"
	}
	if (baseline.Dated || v.Target.Dated) && len(v.Samples) > 0 {
		if last := v.Samples[len(v.Samples)-1].Response; last.Started.Add(last.Elapsed).After(baseline.DayEnds) {
			return "the chat template prints the date, and the baseline is from another day; pass --weights, or serve a template with a fixed date"
		}
	}
	return ""
}
