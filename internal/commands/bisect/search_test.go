package bisect

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

func TestBisect(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bisect")
}

// chain is a timeline of versions named 0 to last.
func chain(last int, good string) Timeline {
	var names []string
	for i := range last + 1 {
		names = append(names, strconv.Itoa(i))
	}
	t, err := Versions(names, good, "")
	Expect(err).NotTo(HaveOccurred())
	return t
}

func finding(name string, fails bool) Finding {
	return Finding{Case: name, Oracle: "check", Verdict: map[bool]oracles.Verdict{true: oracles.Fail, false: oracles.Pass}[fails]}
}

func only(fails bool) trial { return trial{Findings: []Finding{finding("a", fails)}} }

// simulate also counts the builds.
func simulate(t Timeline, try func(revision int, cases []string) trial) (c *Conclusion, builds int, err error) {
	built := -1
	s := &search{Timeline: t, Limits: Limits{Confidence: 0.99, Patience: 15, Trials: 400}, report: func(string) {}}
	s.try = func(revision int, cases []string) (trial, error) {
		if revision != built {
			built, builds = revision, builds+1
		}
		return try(revision, cases), nil
	}
	c, err = s.run()
	return c, builds, err
}

func suspects(c *Conclusion, _ int, err error) (names []string) {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	Expect(c.Sure).To(BeTrue())
	for _, suspect := range c.Suspects {
		names = append(names, suspect.Name)
	}
	return names
}

var _ = Describe("a search", func() {
	DescribeTable("of 100 commits, a tenth of them unbuildable, is right in most of 200 histories", func(rate, falseAlarms, fewestRight, mostTrials float64) {
		var right, trials, builds float64
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 1))
			culprit, broken := 1+random.IntN(100), random.Perm(99)[:10]
			c, built, err := simulate(chain(100, ""), func(revision int, _ []string) trial {
				trials++
				if slices.Contains(broken, revision-1) {
					return trial{Problem: "no build"}
				}
				return only(random.Float64() < map[bool]float64{true: rate, false: falseAlarms}[revision >= culprit])
			})
			if builds += float64(built); err != nil || !c.Sure {
				continue
			}
			// All but the last of a range must be unbuildable, or a wide enough range would always be right.
			first, _ := strconv.Atoi(c.Suspects[0].Name)
			last := first + len(c.Suspects) - 1
			for revision := first; revision < last; revision++ {
				Expect(broken).To(ContainElement(revision - 1))
			}
			if first <= culprit && culprit <= last {
				right++
			}
		}
		AddReportEntry("figures", fmt.Sprintf("%.0f of 200 right; %.1f trials and %.1f builds each", right, trials/200, builds/200))
		Expect(right).To(BeNumerically(">=", fewestRight))
		Expect(trials / 200).To(BeNumerically("<=", mostTrials))
	},
		Entry("if the fault shows in 30% of trials", 0.3, 0.0, 190.0, 150.0),
		Entry("if it always shows", 1.0, 0.0, 200.0, 20.0),
		Entry("if it shows in 30%, and a sound commit fails in 0.5%", 0.3, 0.005, 180.0, 150.0),
	)

	It("finds a fix", func() {
		Expect(suspects(simulate(chain(40, "40"), func(revision int, _ []string) trial { return only(revision < 17) }))).To(Equal([]string{"17"}))
	})

	It("crosses a long stretch that does not build, in few builds", func() {
		c, builds, err := simulate(chain(200, ""), func(revision int, _ []string) trial {
			if revision > 60 && revision < 140 {
				return trial{Problem: "no build"}
			}
			return only(revision >= 170)
		})
		Expect(suspects(c, builds, err)).To(Equal([]string{"170"}))
		Expect(builds).To(BeNumerically("<", 40))
	})

	It("follows only a failure that is new at the bad end, and runs only its case", func() {
		var asked [][]string
		c, builds, err := simulate(chain(30, ""), func(revision int, cases []string) trial {
			asked = append(asked, cases)
			return trial{Findings: []Finding{finding("old", true), finding("new", revision >= 22), finding("other", revision >= 3), finding("passing", revision < 15 && revision > 0)}}
		})
		Expect(suspects(c, builds, err)).To(Equal([]string{"22"}))
		Expect(c.Others).To(ConsistOf(HaveField("Case", "other")))
		Expect(asked[2:]).To(HaveEach(Equal([]string{"new"})))
	})

	It("runs every case if the failure needs the others", func() {
		Expect(suspects(simulate(chain(30, ""), func(revision int, cases []string) trial {
			return trial{Findings: []Finding{finding("stressor", false), finding("victim", revision >= 9 && cases == nil)}}
		}))).To(Equal([]string{"9"}))
	})

	It("tries the good end with every case too, if the failure needs the others", func() {
		_, _, err := simulate(chain(30, ""), func(_ int, cases []string) trial {
			return trial{Findings: []Finding{finding("stressor", false), finding("victim", cases == nil)}}
		})
		Expect(err).To(MatchError(ContainSubstring("the good end, 0, seems to have the fault too")))
	})

	It("follows a check that fails in a case which is cut short", func() {
		Expect(suspects(simulate(chain(10, ""), func(revision int, _ []string) trial {
			if revision < 4 {
				return only(false)
			}
			return trial{Findings: []Finding{{Case: "a", Oracle: oracles.WellFormed, Verdict: oracles.Error}, finding("a", true)}}
		}))).To(Equal([]string{"4"}))
	})

	It("sees a rule pass where the case's own check is skipped", func() {
		Expect(suspects(simulate(chain(10, ""), func(revision int, _ []string) trial {
			findings := []Finding{{Case: "a", Oracle: "check", Verdict: oracles.Skipped}, {Case: "a", Oracle: "rule", Verdict: oracles.Fail}}
			return trial{Findings: findings[:1+revision/7]}
		}))).To(Equal([]string{"7"}))
	})

	It("takes silence on a rule for a pass, unless the case was cut short", func() {
		Expect(suspects(simulate(chain(10, ""), func(revision int, _ []string) trial {
			switch {
			case revision == 5:
				return trial{Findings: []Finding{{Case: "a", Oracle: oracles.WellFormed, Verdict: oracles.Fail}, finding("a", true)}}
			case revision > 5:
				return trial{Findings: []Finding{finding("a", false), {Case: "a", Oracle: "rule", Verdict: oracles.Fail}}}
			}
			return only(false)
		}))).To(Equal([]string{"5", "6"}))
	})

	DescribeTable("names nothing if", func(try func(revision int, _ []string) trial, message string) {
		_, _, err := simulate(chain(10, ""), try)
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("the bad end passes", func(int, []string) trial { return only(false) }, "did not fail in 15 trials"),
		Entry("the good end fails", func(int, []string) trial { return only(true) }, "the good end, 0, passes nothing"),
		Entry("an end does not build", func(int, []string) trial { return trial{Problem: "no build"} }, "the bad end, 10, cannot be tested: no build"),
	)

	It("does not blame the first commit for an intermittent fault that the good end has too", func() {
		blamed := 0
		for seed := range uint64(100) {
			random := rand.New(rand.NewPCG(seed, 2))
			if _, _, err := simulate(chain(20, ""), func(int, []string) trial { return only(random.Float64() < 0.4) }); err == nil {
				blamed++
			}
		}
		Expect(blamed).To(BeNumerically("<=", 10))
	})
})

var _ = It("leaves a branch from before the bad end out of the search for a fix", func(ctx context.Context) {
	dir := GinkgoT().TempDir()
	for _, line := range []string{
		"init -b main", "commit --allow-empty -m root", "checkout -b side", "commit --allow-empty -m side", "checkout main",
		"commit --allow-empty -m broken", "tag broken", "merge --no-ff side -m merged", "commit --allow-empty -m fixed",
	} {
		Expect(git(ctx, dir, strings.Fields("-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false "+line)...)).Error().NotTo(HaveOccurred())
	}
	Expect(Commits(ctx, dir, "main", "broken", false)).To(HaveField("Revisions", HaveExactElements(
		HaveField("Subject", "broken"), HaveField("Subject", "merged"), HaveField("Subject", "fixed"))))
	Expect(Commits(ctx, dir, "broken", "main", false)).To(HaveField("Revisions", ContainElement(HaveField("Subject", "side"))))
})

var _ = DescribeTable("a list of versions is refused", func(list []string, good, bad, message string) {
	_, err := Versions(list, good, bad)
	Expect(err).To(MatchError(ContainSubstring(message)))
},
	Entry("with one", []string{"1"}, "", "", "needs from 2"),
	Entry("with a repeat", []string{"1", "2", "1"}, "", "", "1 is listed twice"),
	Entry("with shell syntax", []string{"1", "2;id"}, "", "", "may have only"),
	Entry("with an end that is not in it", []string{"v1.10", "v1.11"}, "1.10", "", "is not among --versions"),
	Entry("with equal ends", []string{"1", "2", "3"}, "2", "2", "the same version"),
)
