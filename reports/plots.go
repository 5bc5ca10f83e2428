package reports

import (
	"fmt"
	"math"
	"strconv"
)

// The area of a plot that the data fills, within the SVG's view box.
const plotLeft, plotTop, plotWidth, plotHeight = 44, 10, 420, 120

// plot is bars and dots in the SVG's coordinates.
type plot struct {
	Title, Across string
	Bars, Dots    []mark
	XTicks        []mark
	YTicks        []mark
	// Counts stand above the bars.
	Counts []mark
}

type mark struct {
	X, Y, Width, Height float64
	Class, Label        string
}

// at places the middle of one of so many columns, and a share of the height.
func at(column, columns int, share float64, label string) mark {
	tenths := func(value float64) float64 { return math.Round(10*value) / 10 }
	return mark{X: tenths(plotLeft + plotWidth*(float64(column)+0.5)/float64(columns)), Y: tenths(plotTop + plotHeight*(1-share)), Label: label}
}

func bar(column, columns int, share float64, class, label string) mark {
	const widest, leastShare = 48, 0.015
	m := at(column, columns, max(share, leastShare), label)
	m.Width, m.Height, m.Class = min(widest, math.Ceil(0.7*plotWidth/float64(columns))), math.Round(10*(plotTop+plotHeight-m.Y))/10, class
	m.X -= m.Width / 2
	return m
}

func marginPlot(tokens []tokenPair) *plot {
	const mostTicks, widestMargin = 6, 10
	p := &plot{Title: "Bars: how far the reference's choice leads the server's token, in nats", Across: "position in the reply"}
	top := 1.0
	for _, t := range tokens {
		top = min(widestMargin, math.Ceil(max(top, t.Margin, t.Gap)))
	}
	for i, t := range tokens {
		if t.Margin > 0 {
			p.Bars = append(p.Bars, bar(i, len(tokens), min(1, t.Margin/top), map[bool]string{true: "fail", false: "inconclusive"}[t.First], fmt.Sprintf("position %d: margin %.2f", t.Position, t.Margin)))
		}
		if t.HasGap {
			p.Dots = append(p.Dots, at(i, len(tokens), min(1, t.Gap/top), fmt.Sprintf("position %d: the logprob is off by %.2f", t.Position, t.Gap)))
		}
		if i%(len(tokens)/mostTicks+1) == 0 {
			p.XTicks = append(p.XTicks, at(i, len(tokens), 0, strconv.Itoa(t.Position)))
		}
	}
	if p.Dots != nil {
		p.Title += ". Dots: the error of the server's logprob"
	}
	for _, share := range []float64{0, 0.5, 1} {
		p.YTicks = append(p.YTicks, at(0, 1, share, fmt.Sprint(share*top)))
	}
	if top == widestMargin {
		p.YTicks[2].Label += "+"
	}
	return p
}
