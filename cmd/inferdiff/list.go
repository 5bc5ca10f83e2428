package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/commands/setup"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/scenarios"
)

func newListCommand() *cobra.Command {
	var chosen setup.Selection
	var configPath string
	var shard scenarios.Shard
	cmd := &cobra.Command{
		Use:   "list [scenarios|oracles|tasks|faults|devices|cases|targets]...",
		Short: "List scenarios, oracles, tasks, faults and devices",
		Long: `List scenarios, oracles, tasks, faults and devices.

"list cases" prints one case name a line, as --filter and --skip match them.
With --scenarios, it also checks the files without running them.
"list targets" checks inferdiff.yaml and shows its targets, without starting any.`,
		ValidArgs: []string{"scenarios", "oracles", "tasks", "faults", "devices", "cases", "targets"},
		Args:      cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, topics []string) error {
			loaded, err := givenSelection(cmd.Flags(), chosen).Load()
			if err != nil {
				return badInput(err)
			}
			cases, err := scenarios.Select(loaded, chosen.Filter, chosen.Skip)
			if err != nil {
				return badInput(err)
			}
			if len(topics) == 0 {
				topics = slices.DeleteFunc(slices.Clone(cmd.ValidArgs), func(topic string) bool { return topic == "cases" || topic == "targets" })
			}
			for _, topic := range topics {
				if topic == "targets" {
					err = listTargets(cmd, configPath)
				} else {
					err = list(cmd, topic, loaded, shard.Of(cases))
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	registerSelection(cmd.Flags(), &chosen)
	registerShard(cmd.Flags(), &shard)
	registerConfig(cmd.Flags(), &configPath)
	return cmd
}

func list(cmd *cobra.Command, topic string, loaded []scenarios.Scenario, cases []scenarios.Case) error {
	out := cmd.OutOrStdout()
	var header []string
	var rows [][]string
	switch topic {
	case "cases":
		for _, c := range cases {
			fmt.Fprintln(out, c.Name)
		}
		return nil
	case "scenarios":
		header = []string{"scenario", "cases", "what must hold"}
		counts := map[string]int{}
		for _, c := range cases {
			counts[c.Scenario]++
		}
		for _, scenario := range loaded {
			if count := counts[scenario.Name]; count > 0 {
				rows = append(rows, []string{scenario.Name, strconv.Itoa(count), printable.Line(scenario.Description)})
			}
		}
	case "oracles":
		header = []string{"oracle", "what must hold"}
		for _, oracle := range oracles.List() {
			rows = append(rows, []string{oracle.Name, oracle.Description})
		}
	case "tasks":
		header = []string{"task", "what the model is asked to do"}
		for _, task := range scenarios.Tasks() {
			rows = append(rows, []string{task.Name, task.Description})
		}
	case "faults":
		header = []string{"fault", "scenario", "what is broken"}
		for _, fault := range engine.Faults() {
			rows = append(rows, []string{fault.Name, fault.Scenario, fault.Description})
		}
	case "devices":
		header, rows = []string{"device", "what the bundled engine runs on"}, deviceRows()
	}
	return table.Write(out, styleOf(cmd, out).Width, header, rows)
}
