// Resample measures fidelity on stored runs of healthy servers: how near they came to a false alarm, how often cases drawn
// anew from their replies raise one, and the least change of each setting that would have failed them.
// It exits 1 if a whole run's chance of a false alarm is not under 1 in 1,000.
//
//	go run ./oracles/internal/resample FOLDER
//
// FOLDER has a folder for each set-up, which holds its run folders.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/inferdiff/inferdiff/oracles/internal/direction"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// A whole run of fidelity has so many cases, and may have so great a chance of a false alarm.
const casesInRun, mostFalseAlarms = 6, 0.001

func main() {
	draws := flag.Int("draws", 6000, "the cases to draw for each set-up")
	least := flag.String("least", "", "find the least detectable changes for the set-ups whose names match this `glob`")
	flag.Parse()
	folders, err := filepath.Glob(filepath.Join(flag.Arg(0), "*"))
	if err != nil || flag.NArg() != 1 || len(folders) == 0 {
		log.Fatal("name one folder of set-ups")
	}
	random := rand.New(rand.NewPCG(1, 1))
	var drawn, cases, prompts stats.Tally
	var changes []string
	runs, setups := 0, make([]*setup, len(folders))
	for i, folder := range folders {
		if setups[i], err = readSetup(folder); err != nil {
			log.Fatal(err)
		}
		runs, cases, prompts = runs+setups[i].runs, sum(cases, setups[i].cases), sum(prompts, setups[i].prompts)
	}
	// A rate of 0 would make the draws of flags a check that cannot fail.
	_, flagRate := prompts.Interval()
	fmt.Println("| Set-up | Runs | Cases failed | Prompts flagged | Nudges a case | Noise | Largest effect | Its control's | Drawn cases failed |\n|---|---|---|---|---|---|---|---|---|")
	for i, s := range setups {
		var alarms stats.Tally
		name, bias := filepath.Base(folders[i]), " | not tested | "
		if setting, fit := s.largestBias(); setting != "" {
			alarms = s.falseAlarms(random, *draws, max(flagRate, float64(s.prompts.Bad)/float64(s.prompts.Total)))
			bias = fmt.Sprintf("%.3f | %+.2f, %s | %+.2f", fit.Noise, fit.Change/fit.LeastChange(), setting, fit.Bias/fit.LeastChange())
		}
		fmt.Printf("| %s | %d | %d of %d | %d of %d | %.1f | %s | %d of %d |\n", name, s.runs, s.cases.Bad, s.cases.Total, s.prompts.Bad, s.prompts.Total,
			float64(s.nudges)/float64(s.cases.Total), bias, alarms.Bad, alarms.Total)
		drawn = sum(drawn, alarms)
		if wanted, _ := filepath.Match(*least, name); wanted { // A wrong glob matches nothing.
			changes = append(changes, name+": "+s.leastChanges(random))
		}
	}
	_, high := drawn.Interval()
	fmt.Printf("\n%d runs: %d of %d cases failed, and %d of %d prompts were flagged.\n", runs, cases.Bad, cases.Total, prompts.Bad, prompts.Total)
	fmt.Printf("%d of %d drawn cases failed: under %.2g of whole runs, if these recordings are typical.\n", drawn.Bad, drawn.Total, casesInRun*high)
	fmt.Println(strings.Join(changes, "\n"))
	if cases.Bad > 0 || casesInRun*high >= mostFalseAlarms {
		log.Fatal("that does not rule out a false alarm in 1,000 runs")
	}
}

func sum(a, b stats.Tally) stats.Tally {
	return stats.Tally{Bad: a.Bad + b.Bad, Total: a.Total + b.Total}
}

// falseAlarms draws each setting's replies apart, since few replies were nudged in all of them.
func (s *setup) falseAlarms(random *rand.Rand, draws int, flagRate float64) (alarms stats.Tally) {
	const mostPrompts = 128
	flags := make([]bool, mostPrompts)
	for range draws {
		for i := range flags {
			flags[i] = random.Float64() < flagRate
		}
		decision, _ := stats.OfPrompts(casesInRun).Decide(flags)
		alarm := decision == stats.Faulty
		for _, p := range s.pools {
			alarm = alarm || direction.IsWrong(p.view, p.Setting, draw(random, p.replies))
		}
		alarms.Add(alarm)
	}
	return alarms
}
