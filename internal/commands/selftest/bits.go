package selftest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/oracles"
)

// sameBits demands of an engine that drafts the very tokens and logprobs of one that does not. The scenarios allow for rounding.
func sameBits(ctx context.Context, drafting, plain string, seed uint64) (oracles.Result, error) {
	result := oracles.Result{Case: "speculation", Oracle: "same bits", Verdict: oracles.Pass}
	var accepted, rejected int64
	for _, question := range []string{"Write a short story about owls.", "Count from 7 to 21. Write only the numbers, separated by commas."} {
		for _, temperature := range []int{0, 1} {
			body := fmt.Sprintf(`{"messages":[{"role":"user","content":%q}],"temperature":%d,"seed":%d,"max_tokens":48,"logprobs":true,"top_logprobs":5}`,
				question, temperature, int32(seed))
			var replies [2]gjson.Result
			for i, url := range []string{drafting, plain} {
				var err error
				if replies[i], err = chat(ctx, url, body); err != nil {
					return result, err
				}
			}
			if replies[0].Get("choices").Raw != replies[1].Get("choices").Raw {
				result.Verdict, result.Summary = oracles.Fail, "drafts change the reply to "+body
				return result, nil
			}
			counts := replies[0].Get("usage.completion_tokens_details")
			accepted, rejected = accepted+counts.Get("accepted_prediction_tokens").Int(), rejected+counts.Get("rejected_prediction_tokens").Int()
		}
	}
	if accepted == 0 || rejected == 0 {
		result.Verdict, result.Summary = oracles.Inconclusive, fmt.Sprintf("%d drafted tokens were accepted and %d rejected, and it takes both", accepted, rejected)
	}
	return result, nil
}

func chat(ctx context.Context, url, body string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+chatPath, strings.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer func() { _ = response.Body.Close() }() // It is only read.
	reply, err := io.ReadAll(response.Body)
	return gjson.ParseBytes(reply), err
}
