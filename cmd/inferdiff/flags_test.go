package main

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

var _ = Describe("the flags that a run records", func() {
	It("are all that it was given, in the order of their names, less those that a repeat sets anew", func() {
		var f runFlags
		flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
		f.register(flags)
		var wanted []string
		flags.VisitAll(func(flag *pflag.Flag) {
			words := []string{"--" + flag.Name, map[bool]string{true: "1m30s", false: "7"}[flag.Value.Type() == "duration"]}
			switch {
			case flag.Value.Type() == "bool":
				words = []string{"--" + flag.Name + "=true"}
			case flag.Name == "header":
				words[1] = "X-Team: ${TEAM}"
			}
			Expect(flags.Parse(words)).To(Succeed())
			if !slices.Contains([]string{"filter", "skip", "seed", "out"}, flag.Name) {
				wanted = append(wanted, words...)
			}
		})
		Expect(f.given(flags).Flags()).To(Equal(wanted))
	})

	It("leave out the defaults", func() {
		var f runFlags
		flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
		f.register(flags)
		Expect(f.given(flags).Flags()).To(BeEmpty())
	})
})
