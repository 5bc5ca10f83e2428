package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
	"github.com/inferdiff/inferdiff/reports"
)

const againstUsage = "the `original` that the files should equal: a hub id, a folder, a weight file, a manifest or a sha256sum list"

func newWeightsCommand() *cobra.Command {
	var options integrity.InspectOptions
	cmd := &cobra.Command{
		Use:   "weights PATH",
		Short: "Check a checkpoint's files for damage",
		Long: `Check a checkpoint's files for damage, in one pass.

PATH is a folder, a safetensors or GGUF file, or a hub id that is in the cache. The model may have
any architecture. It finds broken structure, NaN and infinity, and long runs of zeros. A value that
merely changed shows only with --against, which downloads no weights. An interrupted check resumes.

Exit codes: 0 no damage, 1 damage, 2 bad usage or input, 3 something could not be checked, 4 could not run.`,
		Example: `  inferdiff weights model.gguf
  inferdiff weights ./SmolLM2 --against HuggingFaceTB/SmolLM2-135M-Instruct
  inferdiff weights /mnt/original --write-manifest model.json
  inferdiff weights /data/copy --against model.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return checkWeights(cmd, args[0], options) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Against, "against", "", againstUsage)
	flags.StringVar(&options.Manifest, "write-manifest", "", "record the hash of each file and tensor in this `file`")
	flags.IntVar(&options.Jobs, "jobs", 0, "read `N` files at once; 1 suits a spinning disk (default one for each core, up to 8)")
	flags.BoolVar(&options.Restart, "restart", false, "read everything, even what an interrupted check has read")
	return cmd
}

func checkWeights(cmd *cobra.Command, path string, options integrity.InspectOptions) error {
	switch flags := cmd.Flags(); {
	case path == "" || flags.Changed("against") && options.Against == "" || flags.Changed("write-manifest") && options.Manifest == "":
		return badInput(errors.New("PATH, --against and --write-manifest cannot be empty"))
	case options.Jobs < 0:
		return badInput(errors.New("--jobs cannot be negative"))
	}
	// The headers of 200,000 tensors take over 100 MB, which the collector's default would double. The pass itself makes no garbage.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	reporter := progress.New(cmd.ErrOrStderr())
	reporter.Status("reading the headers")
	options.Progress = func(done, total int64) { reporter.Bytes("checking", done, total) }
	inspection, err := integrity.Inspect(cmd.Context(), path, options)
	reporter.Close()
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return errors.New("interrupted; the same command resumes the check")
	case errors.Is(err, checkpoint.ErrUnavailable):
		return err
	case err != nil:
		return badInput(err)
	}

	out := cmd.OutOrStdout()
	verdict, conclusion := concludeInspection(inspection)
	if err := writeInspection(out, styleOf(cmd, out), inspection, options.Manifest, verdict, conclusion); err != nil {
		return err
	}
	if code, failed := map[oracles.Verdict]int{oracles.Fail: exitFail, oracles.Inconclusive: exitInconclusive}[verdict]; failed {
		return &exitError{code: code}
	}
	return nil
}

func concludeInspection(inspection *integrity.Inspection) (oracles.Verdict, string) {
	switch {
	case inspection.Has(integrity.Damage):
		return oracles.Fail, "files damaged"
	case inspection.Has(integrity.Unchecked) && inspection.Original == "":
		return oracles.Inconclusive, "no damage found, but not everything could be checked; --against would settle it"
	case inspection.Has(integrity.Unchecked):
		return oracles.Inconclusive, "no damage found, but not everything could be checked"
	case inspection.Verified():
		return oracles.Pass, "files verified against " + inspection.Original
	}
	return oracles.Pass, "no damage found; a value that merely changed would show only with --against"
}

func writeInspection(w io.Writer, style reports.Style, inspection *integrity.Inspection, manifest string, verdict oracles.Verdict, conclusion string) error {
	var out strings.Builder
	linef := func(format string, args ...any) { fmt.Fprintln(&out, printable.Line(fmt.Sprintf(format, args...))) }
	linef("folder     %s", inspection.Folder)
	if len(inspection.Quantizations) > 0 {
		linef("quantized  %s", strings.Join(inspection.Quantizations, ", "))
	}
	if inspection.Original != "" {
		linef("against    %s", inspection.Original)
	}
	if inspection.Resumed > 0 {
		linef("resumed    after %s that an interrupted check had read", humanize.Bytes(uint64(inspection.Resumed)))
	}
	if inspection.ManifestKept {
		manifest += " is kept as it was, since the files are damaged"
	} else if manifest != "" && verdict == oracles.Fail {
		manifest += ", with the files as they are, damage included"
	}
	if manifest != "" {
		linef("manifest   %s", manifest)
	}
	linef("")
	header, rows := fileTable(inspection)
	if err := table.Write(&out, style.Width, header, rows); err != nil {
		return err
	}
	linef("")
	for _, finding := range inspection.Findings {
		linef("%-10s %s", finding.Severity, finding)
	}
	if len(inspection.Findings) > 0 {
		linef("")
	}
	out.WriteString(style.Paint(verdict) + ": ")
	linef("%s", conclusion)
	_, err := io.WriteString(w, out.String())
	return err
}

func fileTable(inspection *integrity.Inspection) (header []string, rows [][]string) {
	header = []string{"file", "size", "tensors", "content"}
	if inspection.Original != "" {
		header = append(header, "original")
	}
	for _, file := range inspection.Files {
		row := []string{printable.Line(file.Name), humanize.Bytes(uint64(file.Size)), "", file.Content, file.Match}
		if file.Tensors > 0 {
			row[2] = fmt.Sprint(file.Tensors)
		}
		rows = append(rows, row[:len(header)])
	}
	return header, rows
}
