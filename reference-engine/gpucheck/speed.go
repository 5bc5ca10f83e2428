package gpucheck

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	engine "github.com/inferdiff/inferdiff/reference-engine"
)

const (
	timedRuns = 3 // after one that warms up
	// comparedTokens is enough for the tiled kernels, and few enough for a CPU.
	comparedTokens = 40
	// peerTolerance is far above float32's noise. Beyond it, the two have not done the same work.
	peerTolerance = 0.01
)

//go:embed peer.py
var peerScript string

// Speed times the scoring of so many tokens by a generated model. If python has PyTorch, it times that too.
func (s Subject) Speed(ctx context.Context, shape Shape, length int, python string) (report string, err error) {
	err = withGenerated(shape.config(), func(folder string) (err error) {
		report, err = s.time(ctx, folder, shape.Layers, length, python)
		return err
	})
	return report, err
}

func (s Subject) time(ctx context.Context, folder string, layers, length int, python string) (report string, err error) {
	tokens := someTokens(length, 1)
	var ours timing
	err = withEngine(ctx, engine.Options{Weights: folder, Device: s.API()}, func(url string) error {
		return ours.measure(ctx, url, scoring("scoring", tokens, object{}))
	})
	if err != nil {
		return "", err
	}
	report = fmt.Sprintf("scoring %d tokens with %d layers: %s", length, layers, ours)
	start := scoring("scoring", tokens[:min(length, comparedTokens)], object{})
	if _, err := s.compare(ctx, engine.Options{Weights: folder}, []exchange{start}); err != nil {
		return report, err
	}

	peer, err := s.timePeer(ctx, python, folder, tokens)
	if err != nil {
		return report + "\nPyTorch was not measured: " + err.Error(), ctx.Err()
	}
	distance := 0.0
	for i, logprob := range ours.Logprobs {
		distance = max(distance, math.Abs(logprob-peer.Logprobs[i]))
	}
	report += fmt.Sprintf("\n%s in float32 without TF32: %s\nthe engine takes %.2f times as long, and logprobs differ by at most %.1e",
		peer.Name, peer, ours.median()/peer.median(), distance)
	if !(distance <= peerTolerance) {
		return report, errors.New("the engine and PyTorch disagree")
	}
	return report, nil
}

// timing is also what peer.py prints.
type timing struct {
	Name     string
	Seconds  []float64 // of each run, the warm-up first
	Logprobs []float64 // of the scored tokens
}

func (t timing) median() float64 { return slices.Sorted(slices.Values(t.Seconds[1:]))[timedRuns/2] }

func (t timing) String() string {
	return fmt.Sprintf("%.3f s (median of %.3f, after a first run of %.3f)", t.median(), t.Seconds[1:], t.Seconds[0])
}

// measure gains nothing from the prefix cache, which skips no position whose logits are wanted.
func (t *timing) measure(ctx context.Context, url string, e exchange) (err error) {
	var reply []byte
	for range 1 + timedRuns {
		started := time.Now()
		if reply, err = e.send(ctx, url); err != nil {
			return err
		}
		t.Seconds = append(t.Seconds, time.Since(started).Seconds())
	}
	return json.Unmarshal([]byte(gjson.GetBytes(reply, "positions.#.token.logprob").Raw), &t.Logprobs)
}

func (s Subject) timePeer(ctx context.Context, python, folder string, tokens []int32) (peer timing, err error) {
	task, err := json.Marshal(object{"folder": folder, "tokens": tokens, "runs": 1 + timedRuns, "gpu": s.device.IsGPU})
	if err != nil {
		return peer, err
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, python, "-c", peerScript)
	command.Env = append(os.Environ(), "PYTHONSAFEPATH=1") // or it would import from the working folder
	command.Stdin, command.Stderr = bytes.NewReader(task), &complaints
	output, err := command.Output()
	if err != nil {
		text := bytes.TrimSpace(complaints.Bytes())
		return peer, fmt.Errorf("%w %s", err, text[bytes.LastIndexByte(text, '\n')+1:])
	}
	if json.Unmarshal(output, &peer) != nil || len(peer.Seconds) != 1+timedRuns || len(peer.Logprobs) != len(tokens) {
		return peer, fmt.Errorf("%s printed %.80q", python, output)
	}
	return peer, nil
}
