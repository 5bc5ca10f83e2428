// Package table draws the tables that inferdiff prints.
package table

import (
	"io"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/tw"
)

// Write draws a table, wrapping the last column so that it fits in width columns if it can.
// The caller makes the cells printable; they may hold colour codes.
func Write(w io.Writer, width int, header []string, rows [][]string) error {
	const border, narrowest = 3, 40
	last := len(header) - 1
	room := width - 1 - border*len(header)
	for column := range last {
		widest := twwidth.Width(header[column])
		for _, row := range rows {
			widest = max(widest, twwidth.Width(row[column]))
		}
		room -= widest
	}
	table := tablewriter.NewTable(w,
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAlignment(tw.AlignLeft),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
	)
	table.Header(header)
	for _, row := range rows {
		if err := table.Append(append(slices.Clone(row[:last]), wrap(row[last], max(room, narrowest)))); err != nil {
			return err
		}
	}
	return table.Render()
}

// wrap fills lines greedily. The library evens them out, which leaves the table taller than it need be.
func wrap(text string, width int) string {
	var lines []string
	for _, word := range strings.Split(text, " ") {
		if last := len(lines) - 1; last >= 0 && twwidth.Width(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
