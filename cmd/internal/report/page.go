package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/lake/entity"
)

//go:embed page.html
var pageHTML string

//go:embed page.css
var pageCSS string

// filesShown fill some twenty sheets of paper.
const filesShown = 1000

// Failure is an entity that could not be read.
type Failure struct{ Entity, Error string }

type page struct {
	Receipt
	Style    template.CSS
	Sections []section
	Failures []Failure
}

type section struct {
	Entity
	Charts  []chart
	Tables  []table
	Nearest []nearRow
	History []RunLine

	AccountLines []accountLine
	SplitBlocks  []splitBlock
	ChangeLines  []changeLine
	Events       []eventLine
	// RebuiltRows counts the archived rows that rebuilds have set aside.
	RebuiltRows int64
	// DestroyedInAccount stands in for the Events that history lacks.
	DestroyedInAccount string
	// ShownFiles are the first of Files.
	ShownFiles []audit.FileHash
}

// WritePage writes the receipt as HTML. All text from the lake is escaped, and
// the page allows itself no script and no request.
func (r Receipt) WritePage(w io.Writer, entities []Entity, failures []Failure) error {
	p := page{Receipt: r, Style: template.CSS(pageCSS), Failures: failures}
	for _, e := range entities {
		p.Sections = append(p.Sections, section{
			Entity: e, Charts: newCharts(e.Breakdown), Tables: newTables(e.Breakdown), Nearest: nearestRows(e.Breakdown), History: RunLines(e.Runs),
			AccountLines: accountLines(e.Account, entity.Rows{Live: e.Live.Rows, Archive: e.Archived.Rows}),
			SplitBlocks:  splitBlocks(e.Splits), ChangeLines: changeLines(e.Changes, e.Amounts), Events: eventLines(e),
			RebuiltRows: e.Account.Out[entity.Rebuilt].Archive, ShownFiles: e.Files[:min(len(e.Files), filesShown)],
			DestroyedInAccount: describeDestroyed(e.Account),
		})
	}
	layout, err := template.New("page").Funcs(template.FuncMap{
		"count":     output.Count[int64],
		"plural":    output.Plural[int],
		"time":      output.Time,
		"retention": DescribeRetention,
		"px":        func(at float64) string { return fmt.Sprintf("%.1f", at) },
		"plot": func() map[string]float64 {
			return map[string]float64{
				"Width": chartWidth, "Height": chartHeight, "Left": plotLeft, "Right": plotRight, "Bottom": plotBottom,
			}
		},
	}).Parse(pageHTML)
	if err != nil {
		return fmt.Errorf("parse the report's template: %w", err)
	}
	return layout.Execute(w, p)
}
