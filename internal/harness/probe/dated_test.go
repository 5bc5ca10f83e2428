package probe

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestProbe(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "probe")
}

var _ = DescribeTable("A reply on 1 March 2031 names the day", func(reply string, names bool) {
	Expect(namesToday(reply, time.Date(2031, time.March, 1, 5, 0, 0, 0, time.UTC))).To(Equal(names))
},
	Entry(nil, "Today's date is March 1, 2031.", true),
	Entry(nil, "It is 01 Mar 2031", true),
	Entry(nil, "the 28th of February, 2031", true),
	Entry(nil, "2031-03-02", true),
	Entry(nil, "Today's date is March 1, 2023.", false),
	Entry(nil, "11 March 2031", false),
	Entry(nil, "I have no access to the date.", false),
)
