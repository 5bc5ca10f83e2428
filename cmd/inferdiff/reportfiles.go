package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/reports"
)

// fileFormats are also the names of the flags that write them.
var fileFormats = []string{"json", "junit", "markdown", "html"}

// reportFiles has the path for each format, or "".
type reportFiles map[string]*string

func (f *reportFiles) register(flags *pflag.FlagSet) {
	*f = reportFiles{}
	for _, format := range fileFormats {
		(*f)[format] = flags.String(format, "", "also write the "+format+" report to this `file`")
	}
}

func (f reportFiles) wantsHTML() bool { return f["html"] != nil && *f["html"] != "" }

// wanted returns the reports that the flags ask for.
func (f reportFiles) wanted(flags *pflag.FlagSet) (files []flaggedFile) {
	for _, format := range fileFormats {
		if f[format] != nil && flags.Changed(format) {
			files = append(files, flaggedFile{format, output.File{Path: *f[format], Kind: reports.Kinds[format]}})
		}
	}
	return files
}

// isJobSummary is true of the file that GitHub has every command of a step add to.
func (f flaggedFile) isJobSummary() bool {
	return f.flag == "markdown" && f.Path != "" && f.Path == os.Getenv("GITHUB_STEP_SUMMARY")
}

func (f reportFiles) write(cmd *cobra.Command, report *reports.Report) (failure error) {
	for _, file := range f.wanted(cmd.Flags()) {
		var text bytes.Buffer
		err := writeReport(cmd, report, file.flag, &text)
		if err == nil && file.isJobSummary() {
			err = output.Append(file.Path, text.Bytes())
		} else if err == nil {
			err = file.Write(text.Bytes())
		}
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("--%s: %w", file.flag, err))
		}
	}
	return failure
}

func writeReport(cmd *cobra.Command, report *reports.Report, format string, out io.Writer) error {
	switch format {
	case "json":
		return report.WriteJSON(out)
	case "junit":
		return report.WriteJUnit(out)
	case "markdown":
		return report.WriteMarkdown(out)
	case "html":
		return report.WriteHTML(out)
	}
	return report.WriteTerminal(out, styleOf(cmd, out))
}
