package store_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/store"
)

func TestStore(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Store")
}

var _ = Describe("a run folder", func() {
	var dir string
	run := &history.Run{
		Format: history.Format, Started: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Targets: []history.Target{{Name: "server"}}, Plan: []history.Plan{{Name: "case"}},
	}
	events := []history.Event{
		{Target: "server", Case: "case", Exchange: &history.Exchange{
			Number: 1, Request: history.Bytes(`{"a":"<é>"}`), Response: history.Response{Body: history.Bytes("line\n\xff\x00")},
		}},
		{Target: "server", Case: "case", End: &history.End{}},
	}
	read := func() (all []history.Event, err error) {
		err = store.ReadEvents(dir, func(event history.Event) error {
			all = append(all, event)
			return nil
		})
		return all, err
	}
	appendRaw := func(text string) {
		path := filepath.Join(dir, "history.jsonl")
		data, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(path, append(data, text...), 0o600)).To(Succeed())
	}

	BeforeEach(func() {
		dir = filepath.Join(GinkgoT().TempDir(), "new", "run")
		writer, err := store.Create(dir, run)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(writer.Close)
		for _, event := range events {
			Expect(writer.Append(event)).To(Succeed())
		}
	})

	It("gives back every byte, before it is closed", func() {
		Expect(store.ReadRun(dir)).To(Equal(run))
		Expect(read()).To(Equal(events))
	})

	It("passes over a last line that a killed run left unfinished", func() {
		appendRaw(`{"target":"server","case":"ca`)
		Expect(read()).To(Equal(events))
	})

	It("names a damaged line elsewhere", func() {
		appendRaw("{\"target\":\n")
		_, err := read()
		Expect(err).To(MatchError(ContainSubstring("history.jsonl:3: ")))
	})

	DescribeTable("refuses a description that it cannot read",
		func(text, message string) {
			Expect(os.WriteFile(filepath.Join(dir, "run.json"), []byte(text), 0o600)).To(Succeed())
			Expect(store.ReadRun(dir)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("a newer format", `{"targets":"moved","format":2}`, "format 2 is newer"),
		Entry("other JSON", `{}`, "does not describe a run"),
		Entry("no JSON", `<html>`, "run.json: invalid character"),
	)

	It("gives each unnamed run a folder of its own, and points latest at the newest", func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		for _, name := range []string{"2026-01-02_030405", "2026-01-02_030405_2"} {
			writer, err := store.Create("", run)
			Expect(err).NotTo(HaveOccurred())
			Expect(writer.Close()).To(Succeed())
			Expect(writer.Dir).To(Equal(filepath.Join("inferdiff-runs", name)))
			Expect(os.Readlink(filepath.Join("inferdiff-runs", "latest"))).To(Equal(name))
		}
	})
})
