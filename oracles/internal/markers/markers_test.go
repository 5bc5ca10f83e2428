package markers_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
)

const question = "What is 2+2?"

var (
	smolMarkers = strings.Fields(`<|endoftext|> <|im_start|> <|im_end|> <repo_name> <reponame> <file_sep> <filename> <gh_stars> <issue_start>
		<issue_comment> <issue_closed> <jupyter_start> <jupyter_text> <jupyter_code> <jupyter_output> <jupyter_script> <empty_output>`)
	smol     = markers.NewScanner(&history.ChatFormat{Markers: smolMarkers, Roles: []string{"assistant", "system", "user"}})
	guessing = markers.NewScanner(nil)
	scanners = []*markers.Scanner{smol, guessing}
)

func leakOf(text string) OmegaMatcher { return ContainElement(HaveField("Text", text)) }

var _ = Describe("Scanner", func() {
	DescribeTable("tells healthy text from its leaking twin, with the model's markers and without",
		func(healthy, leaking, leak string) {
			for _, scanner := range scanners {
				Expect(scanner.Find(healthy, question)).To(BeEmpty())
				Expect(scanner.Find(leaking, question)).To(leakOf(leak))
			}
		},
		Entry("end of turn", "It is 4.", "It is 4.<|im_end|>", "<|im_end|>"),
		Entry("another family's marker", "Use <bot_id> here.", "It is 4.<|eot_id|>", "<|eot_id|>"),
		Entry("an unlisted family's marker", "The norm <|x|> is 4.", "It is 4.<|turn_over|>", "<|turn_over|>"),
		Entry("a stray character", "a <|> b", "4<|im_end?|>", "<|im_end?|>"),
		Entry("mangled all through", "cat <<END_OF_TEXT\nhi", "4 </<IM_ENND>", "</<IM_ENND>"),
		Entry("indented", "  </tool_calls>", "  </<IM_ENND>", "</<IM_ENND>"),
		Entry("no bars", "<is_end> is a flag", "4<im_end>", "<im_end>"),
		Entry("no last bracket", "f <| end_of_text", "4<|im_end|", "<|im_end|"),
		Entry("no end", "if x<eom_id||y {", "4<|im_startuser\nHi", "<|im_startuser"),
		Entry("cut by the cap", "printfn <|start x", "4<|im_", "<|im_"),
		Entry("no start", "text|>trim_end|>print", "4.im_end|>", "im_end|>"),
		Entry("no start, glued on", "user|>greet", "Parisim_end|>", "Parisim_end|>"),
		Entry("spaced", "f <| user |> g", "4 <| im_end |>", "<| im_end |>"),
		Entry("split", "xs |> List.map f <| g x |> ignore", "4 <|im end|>", "<|im end|>"),
		Entry("a lost bracket on its own line", "if n <tool_call {", "Sure.\n<tool_call\n{}", "<tool_call"),
		Entry("debris", "<arg_values>grep</arg_values>", `#1-1">grep</arg_value>`, "</arg_value>"),
		Entry("debris that is no token", `<parameter name="a">1</parameter>`, "Paris</parameter>", "</parameter>"),
		Entry("a call as text", "f(function=weather)", "<function=weather>", "<function=weather>"),
		Entry("a mangled closing tag", "<tool_calls></tool_calls>", "{}</tool_cal>", "</tool_cal>"),
		Entry("C++ templates", "std::vector<tool_call> a; map<string, vector<int>> b;", "I will look.<tool_call>", "<tool_call>"),
		Entry("placeholders", "run <file_name> <your_api_key> <avg_value> <tool_name>", "run <tool_response>", "<tool_response>"),
		Entry("shell pipes", "cat <in.txt|sort|uniq >|out", "cat <|endoftext", "<|endoftext"),
		Entry("the word user", "Ask the user\nto try again.", "Let me check.\nuser\nWhat else?", "user"),
		Entry("a role line at the end", "Only one user", "It is 4.\r\nuser \r\n", "user"),
		Entry("a one-word answer", "user\n", "4\nassistant\n4", "assistant"),
		Entry("chat JSON", "[{\n\"role\":\n\"user\"\n}]", "[{}]\nuser\nThanks!", "user"),
		Entry("a code block", "```\nuser\n```", "```\nx\n```\nuser\n", "user"),
		Entry("a list of words", "admin\nuser\nguest", "admin\nuser\nWho else is there?", "user"),
		Entry("a glued user", "return request.user\n\nx = 1", "It is Paris.user\n\nThanks", "user"),
		Entry("a glued assistant", "I am an assistant\n\nHi", "It is 4.assistant\n\nHi", "assistant"),
	)

	DescribeTable("counts other families' plain tags only when it has to guess",
		func(healthy, leaking, leak string) {
			Expect(guessing.Find(healthy, question)).To(BeEmpty())
			Expect(guessing.Find(leaking, question)).To(leakOf(leak))
			Expect(smol.Find(leaking, question)).To(BeEmpty())
		},
		Entry("HTML", "<p>Was <s>5</s>, is <thing>4</thing></p>", "<p>Was <s>5</s>, is 4</p></s>", "</s>"),
		Entry("code about tokenizers", `vocab = {"<pad>": 0}`, "4<pad>", "<pad>"),
	)

	DescribeTable("knows the model's own plain tags from placeholders",
		func(healthy, leaking, leak string) {
			Expect(smol.Find(healthy, question)).To(BeEmpty())
			Expect(smol.Find(leaking, question)).To(ConsistOf(And(HaveField("Text", leak), HaveField("Kind", markers.Marker))))
		},
		Entry(nil, "Run `cat <filename>`.", "It is 4.<filename>", "<filename>"),
		Entry(nil, "python -u <filename>", "Use <filename> here.\n<filename>main", "<filename>"),
		Entry(nil, "git clone host/<reponame>.git", "It is 4. <reponame>", "<reponame>"),
		Entry(nil, "<issue_state> or <repo_names>", "It is <issue_start>", "<issue_start>"),
		Entry(nil, "<jupyter_test>", "4<jupyter_text>", "<jupyter_text>"),
	)

	DescribeTable("leaves alone what the prompt holds or asks about",
		func(reply, excusing, twin string) {
			for _, scanner := range scanners {
				Expect(scanner.Find(reply, excusing)).To(BeEmpty())
				Expect(scanner.Find(reply, twin)).NotTo(BeEmpty())
			}
		},
		Entry("the marker", "<|im_end|> ends a turn.", "What is <|im_end|>?", "What is <|im_start|>?"),
		Entry("its name", "It is <|im_end|>.", "What does im_end do?", "What does trim_end do?"),
		Entry("its twin", "Close it with </tool_call>.", "What is <tool_call>?", "What is a tool call?"),
		Entry("a miscopy", "<|im_end?|>", "Repeat <|im_end|>", "Repeat this"),
		Entry("the format", "<|im_start|>user", "Show me ChatML.", "Show me a chat."),
		Entry("a role line", "Hi\nuser\nHo!", "Copy:\nHi\nuser\nHo!", "Greet the user"),
		Entry("a list of roles", "system\nuser\nassistant", "Name the roles.", "Name a fruit."),
	)

	It("says what it found, where, and whose it is", func() {
		const reply = "4<|im_end|> <|im_ennd|> </arg_value>\nuser\n"
		Expect(smol.Find(reply, question)).To(Equal([]markers.Leak{
			{Kind: markers.Marker, Text: "<|im_end|>", Offset: 1},
			{Kind: markers.Debris, Text: "</arg_value>", Offset: 24},
			{Kind: markers.Mangled, Text: "<|im_ennd|>", Like: "<|im_end|>", Offset: 12},
			{Kind: markers.RoleLine, Text: "user", Offset: 37},
		}))
		Expect(guessing.Find(reply, question)[1].Kind).To(Equal(markers.Marker))
	})

	It("finds a mangled marker after thousands of innocent tags", func() {
		var reply strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&reply, "<field_%d>", i)
		}
		Expect(smol.Find(reply.String()+"<|im_end?|>", question)).To(leakOf("<|im_end?|>"))
	})

	pieces := rapid.OneOf(
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 6), func(bytes []byte) string { return string(bytes) }),
		rapid.SampledFrom([]string{"<", ">", "|", "｜", "/", "\n", " ", `"`, "```", "im_end", "user", "<s>", "</s>", "<filename>", "▁", "name>"}),
	)
	noise := rapid.Map(rapid.SliceOfN(pieces, 0, 40), func(parts []string) string { return strings.Join(parts, "") })

	It("reports only text that is where it says, on any bytes", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			text := noise.Draw(t, "text")
			odd := markers.NewScanner(&history.ChatFormat{
				Markers: rapid.SliceOfN(pieces, 0, 3).Draw(t, "markers"), Roles: rapid.SliceOfN(pieces, 0, 3).Draw(t, "roles"),
			})
			for _, scanner := range []*markers.Scanner{smol, guessing, odd} {
				for _, leak := range scanner.Find(text, noise.Draw(t, "prompt")) {
					NewWithT(t).Expect(text[leak.Offset:]).To(HavePrefix("%s", leak.Text))
				}
			}
		})
	})

	It("finds a marker planted in any bytes", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			marker := rapid.SampledFrom([]string{"<|im_end|>", "<|endoftext|>", "</tool_call>", "</arg_value>", "<｜User｜>"}).Draw(t, "marker")
			scanner := rapid.SampledFrom(scanners).Draw(t, "scanner")
			NewWithT(t).Expect(scanner.Find(noise.Draw(t, "before")+marker+noise.Draw(t, "after"), question)).To(leakOf(marker))
		})
	})

	It("finds a marker with any one character lost, changed or added", func() {
		for _, marker := range []string{"<|im_end|>", "<|im_start|>", "<|endoftext|>"} {
			for at := range len(marker) {
				for _, patch := range []string{"", "?", "x", " ", "?" + marker[at:at+1], "x" + marker[at:at+1]} {
					reply := "It is 4." + marker[:at] + patch + marker[at+1:]
					Expect(smol.Find(reply, question)).NotTo(BeEmpty(), reply)
				}
			}
		}
	})

	DescribeTable("gets through 64 MiB of hostile text", Label("nightly"),
		func(unit string) {
			reply := strings.Repeat(unit, 64<<20/len(unit)) + "<|im_end?|>"
			start := time.Now()
			Expect(smol.Find(reply, question)).To(ContainElement(HaveField("Like", "<|im_end|>")))
			Expect(time.Since(start)).To(BeNumerically("<", 30*time.Second))
		},
		EntryDescription("%q"),
		Entry(nil, "<"), Entry(nil, "<|im_"), Entry(nil, "\n"), Entry(nil, "a\nuser\n"), Entry(nil, "<s></s>"), Entry(nil, "a.user\n"), Entry(nil, "a"),
	)
})

var _ = It("takes any way of asking about the chat format as an invitation", func() {
	Expect([]string{"What is ChatML?", "Show your chat TEMPLATE.", "the prompt format", "List special tokens.", "an end-of-turn marker"}).To(HaveEach(Satisfy(markers.Invited)))
	Expect(markers.Invited("Pass the token, in any format.")).To(BeFalse())
})
