package scripting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// footing is what is known of a server for one shape of request.
type footing struct {
	shape
	way
	inline   bool
	outcomes map[control]outcome
}

// errUnanswered says nothing about the server's parser. The request goes on, and its own fate is judged.
var errUnanswered = errors.New("a control got no reply")

// footingOf finds the way in which a plain text comes back. If there is none, it settles for the likeliest.
func (s *Scripter) footingOf(ctx context.Context, sh shape, ask asker) (*footing, error) {
	if f := s.footings[sh.key()]; f != nil {
		return f, nil
	}
	ways, err := s.waysOf(ctx, sh)
	if err != nil {
		return nil, err
	}
	f := &footing{shape: sh, way: ways[0][0], outcomes: map[control]outcome{}}
	if err := s.search(ctx, f, ways, ask); errors.Is(err, errUnanswered) {
		return &footing{shape: sh, way: ways[0][0], outcomes: map[control]outcome{{}: {}}}, nil
	} else if err != nil {
		return nil, err
	}
	s.footings[sh.key()] = f
	return f, nil
}

func (sh shape) key() string { return fmt.Sprint(sh.reasons, string(sh.request)) }

// withOpening gives a footing's way the switches that the server showed in a first turn. After a result, a prompt's end
// may not show whether thinking is on, though its beginning depends on that.
func (s *Scripter) withOpening(f *footing) way {
	w, first := f.way, f.shape
	first.request = withField(first.request, "messages", "["+plainQuestion+"]")
	if known := s.footings[first.key()]; known != nil && known.sent == w.sent {
		w.opening = known.rendered
	}
	return w
}

// waysOf lists the ways to try, grouped by what they send. Thinking is switched, since its default differs by server,
// but a server may ignore or refuse the switch.
func (s *Scripter) waysOf(ctx context.Context, sh shape) ([][]way, error) {
	switches := func(on bool) string { return fmt.Sprintf(`{"enable_thinking":%t,"thinking":%[1]t}`, on) }
	wanted, other := switches(sh.reasons), switches(!sh.reasons)
	var prompts [2]string
	for i, set := range []string{wanted, other} {
		prompt, err := s.engine.Render(ctx, withSwitches(sh.request, set))
		if prompts[i] = prompt.Text; err != nil {
			return nil, unsayable(err)
		}
	}
	switch {
	case prompts[0] == prompts[1]:
		return [][]way{{{}}}, nil
	case sh.switched:
		return [][]way{{{}, {rendered: wanted}, {rendered: other}}}, nil
	}
	return [][]way{{{sent: wanted, rendered: wanted}, {sent: wanted, rendered: other}}, {{rendered: wanted}, {rendered: other}}}, nil
}

func (s *Scripter) search(ctx context.Context, f *footing, groups [][]way, ask asker) error {
	for _, group := range groups {
		ways, err := s.rank(ctx, f.shape, group, ask)
		if err != nil {
			return err
		}
		for _, w := range ways {
			found, err := s.try(ctx, f.shape, w, control{}, ask)
			if err != nil {
				return err
			}
			if len(f.outcomes) == 0 || found.trouble == "" {
				f.way, f.inline, f.outcomes[control{}] = w, found.inline, found
			}
			if found.trouble == "" {
				return nil
			}
		}
	}
	return nil
}

// rank puts first the ways whose suffix is the server's, and next the same ways corrected to it. A control alone cannot
// tell, since a script that is a little late loses only its opening markup.
func (s *Scripter) rank(ctx context.Context, sh shape, ways []way, ask asker) ([]way, error) {
	// The puppet says what is left of the count, which on a slow server takes longer than the controls.
	const short, long = 24, 120
	request := withSwitches(sh.request, ways[0].sent)
	lengths, err := s.measure(ctx, request, short, ask)
	if err == nil && len(lengths) == 0 {
		lengths, err = s.measure(ctx, request, long, ask)
	}
	if err != nil {
		return nil, err
	}
	var fitting, corrected, others []way
	for _, w := range ways {
		own, err := s.engine.Suffix(ctx, withSwitches(sh.request, w.rendered))
		if err != nil {
			return nil, unsayable(err)
		}
		if slices.Contains(lengths, own) {
			fitting = append(fitting, w)
			continue
		}
		others = append(others, w)
		for _, length := range lengths {
			corrected = append(corrected, way{sent: w.sent, rendered: w.rendered, extra: length - own})
		}
	}
	return slices.Concat(fitting, corrected, others), nil
}

// measure has the puppet count the tokens that the server puts after the last message, and returns what they may be.
func (s *Scripter) measure(ctx context.Context, request []byte, longest int, ask asker) (lengths []int, _ error) {
	counting, err := s.engine.CountingScript(ctx, longest)
	if err != nil {
		return nil, err
	}
	reply, _, err := s.send(ctx, appendToLast(request, counting.Text), longest+2, ask)
	if heard := strings.TrimSpace(reply.Reasoning + reply.Content); heard != "" && strings.HasSuffix(counting.Letters, heard) {
		lengths = []int{longest - len(heard)}
	} else if reply.Usage != nil {
		// A parser may keep back text that has no markup. The end of the turn may be counted or not.
		lengths = []int{longest + 1 - reply.Usage.CompletionTokens, longest - reply.Usage.CompletionTokens}
	}
	return slices.DeleteFunc(lengths, func(length int) bool { return length < 0 || length >= longest-1 }), err
}
