package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
)

const (
	// ofSerialTime is the most of its serial time that a run may take by default.
	ofSerialTime = 0.2
	fileRequests = 120
)

// measureVerdicts times runs against the canary behind a proxy that holds each request back, one at a time and by default.
func measureVerdicts(ctx context.Context, o options, stdout io.Writer) (missed, err error) {
	if o.delay == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "inferdiff-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var requests strings.Builder
	for i := range fileRequests {
		fmt.Fprintf(&requests, `{"messages":[{"role":"user","content":"What is %d+%d?"}],"temperature":0,"max_tokens":16}`+"\n", i, i%7)
	}
	file := filepath.Join(dir, "requests.jsonl")
	if err := os.WriteFile(file, []byte(requests.String()), 0o600); err != nil {
		return nil, err
	}

	fmt.Fprintf(stdout, "\nTime to a verdict, at %s a reply\n", o.delay)
	table := tabwriter.NewWriter(stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\t--parallel 1\tdefault\tratio\ttarget")
	for _, work := range [][]string{{"the default suite"}, {fmt.Sprintf("a file of %d requests", fileRequests), "--scenarios", file}} {
		serial, want, err := timeRun(ctx, o, dir, append(work[1:], "--parallel", "1"))
		if err != nil {
			return nil, err
		}
		usual, got, err := timeRun(ctx, o, dir, work[1:])
		if err != nil {
			return nil, err
		}
		if got != want {
			return nil, fmt.Errorf("%s has other verdicts by default than with --parallel 1", work[0])
		}
		ratio := usual.Seconds() / serial.Seconds()
		if fmt.Fprintf(table, "%s\t%.0f s\t%.0f s\t%.2f\t%.2f\n", work[0], serial.Seconds(), usual.Seconds(), ratio, ofSerialTime); ratio > ofSerialTime {
			missed = errors.Join(missed, fmt.Errorf("%w: %s takes %.2f of its serial time", errMissed, work[0], ratio))
		}
	}
	return missed, table.Flush()
}

// timeRun gives each run a new engine, and so a cold cache. With none, long prompts would take far more than the delay.
func timeRun(ctx context.Context, o options, dir string, flags []string) (took time.Duration, verdicts string, err error) {
	server, err := servers.Engine{Program: o.inferdiff, Weights: "canary", Threads: o.threads, CacheMiB: 512}.Start(ctx)
	if err != nil {
		return 0, "", err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	address, err := url.Parse(server.URL())
	if err != nil {
		return 0, "", err
	}
	proxy := httptest.NewServer(delaying(address, o.delay))
	defer proxy.Close()
	if dir, err = os.MkdirTemp(dir, "run-"); err != nil {
		return 0, "", err
	}
	started := time.Now()
	output, _ := exec.CommandContext(ctx, o.inferdiff, append([]string{"run", proxy.URL, "--out", dir}, flags...)...).CombinedOutput() // Any verdict will do.
	took = time.Since(started)
	results, _ := os.ReadFile(filepath.Join(dir, "results.json")) // The output says why there are none.
	if verdict := gjson.GetBytes(results, "verdict").Str; verdict == "" || verdict == "error" {
		return 0, "", fmt.Errorf("the run reached no verdict:\n%s", output)
	}
	return took, gjson.GetBytes(results, "results.#.[case,oracle,verdict]").Raw, nil
}

func delaying(target *url.URL, delay time.Duration) http.Handler {
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			time.Sleep(delay)
		}
		forward.ServeHTTP(w, r)
	})
}
