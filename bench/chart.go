package main

import (
	"fmt"
	"html"
	"strings"
)

// plot is the one figure of a scenario that the chart shows for each broker.
type plot struct {
	Measure string `json:",omitempty"`
	Bars    []bar  `json:",omitempty"`
}

type bar struct {
	Name, Text string
	Value      float64
}

// add leaves out a broker that did not run.
func (p *plot) add(name string, value float64, format unit) {
	if measured(value) {
		p.Bars = append(p.Bars, bar{name, format(value), value})
	}
}

func (r *report) plotRates(results standings, names ...string) {
	r.Chart.Measure = "messages a second"
	for _, name := range names {
		r.Chart.add(name, results.of(name).rate, perSecond)
	}
}

type panel struct {
	title string
	plot
}

// The chart's geometry, in pixels.
const (
	chartColumns = 2
	panelWidth   = 440
	panelHeight  = 122
	margin       = 12
	lineHeight   = 17
	barStart     = 84
	longestBar   = 250
)

// chart draws the panels as SVG. Each has its own linear scale from zero.
func chart(panels []panel) string {
	var svg strings.Builder
	draw := func(format string, arguments ...any) { _, _ = fmt.Fprintf(&svg, format+"\n", arguments...) }
	rows := (len(panels) + chartColumns - 1) / chartColumns
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">`,
		chartColumns*panelWidth, rows*panelHeight+margin)
	draw(`<title>Towline beside other brokers</title><rect width="100%%" height="100%%" fill="#fff"/>`)
	for index, p := range panels {
		draw(`<g transform="translate(%d %d)">`, margin+index%chartColumns*panelWidth, 2*margin+index/chartColumns*panelHeight)
		draw(`<text font-weight="bold">%s</text><text y="15" fill="#666">%s</text>`, html.EscapeString(p.title), html.EscapeString(p.Measure))
		var highest float64
		for _, b := range p.Bars {
			highest = max(highest, b.Value)
		}
		for line, b := range p.Bars {
			name, _, _ := strings.Cut(b.Name, ",")
			colour := "#a6adb4"
			if name == towline {
				colour = "#0b62a4"
			}
			top, length := 23+line*lineHeight, 1.0
			if b.Value > 0 {
				length = max(length, longestBar*b.Value/highest)
			}
			draw(`<text y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="13" fill="%s"/><text x="%.0f" y="%d">%s</text>`,
				top+11, html.EscapeString(proper(name)), barStart, top, length, colour, barStart+length+6, top+11, html.EscapeString(b.Text))
		}
		draw(`</g>`)
	}
	draw(`</svg>`)
	return svg.String()
}
