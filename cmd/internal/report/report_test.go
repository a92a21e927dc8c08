package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
)

// breakdown has one company, with 2024 archived and 2025 live, and sum in every amount.
func breakdown(company, sum string, amounts ...string) *figures.Breakdown {
	some := figures.Figures{Rows: 1, Sums: map[string]string{}}
	for _, name := range amounts {
		some.Sums[name] = sum
	}
	years := []figures.Period{
		{Year: figures.Year{Name: "2024", First: "2024-01-01", Last: "2024-12-31"}, Sides: figures.Sides{Archived: some}},
		{Year: figures.Year{Name: "2025", First: "2025-01-01", Last: "2025-12-31"}, Sides: figures.Sides{Live: some}},
	}
	sides := figures.Sides{Live: some, Archived: some, Total: some}
	return &figures.Breakdown{
		DateColumn: "Date", Amounts: amounts, Sides: sides, Years: years,
		Companies: []figures.Company{{Name: company, Cutoff: "2025-01-01", Sides: sides, Years: years}},
	}
}

func TestOneRowIsNotPlural(t *testing.T) {
	b := breakdown("UK", "1.00", "Amount")
	b.Live.Rows, b.Archived.Rows, b.Total.Rows = 1, 0, 1
	var page strings.Builder
	if err := (Receipt{}).WritePage(&page, []Entity{NewEntity(&audit.Evidence{Figures: b, Verdict: &audit.Verdict{}})}, nil); err != nil {
		t.Fatal(err)
	}
	for _, words := range []string{">archived rows<", ">live row<", "<b>1</b>row in all"} {
		if !strings.Contains(page.String(), words) {
			t.Errorf("the page lacks %s", words)
		}
	}
}

func TestLakeDataStaysText(t *testing.T) {
	const markup = `"'></title></svg><script>alert(1)</script>`
	b := breakdown(markup, "1.00", markup)
	b.Entity, b.DateColumn, b.Warnings = markup, markup, []string{markup}
	b.Rule = &rule.Rule{Column: markup, Before: "2025-01-01", CompanyBefore: map[string]calendar.Day{markup: "2024-01-01"}}
	b.FirstLive = []scan.Row{{Company: markup, PrimaryKey: markup}}
	run := entity.Record{Run: markup, Command: markup, Error: markup, Status: markup, User: markup, Destruction: &entity.Destruction{Reason: markup, Rule: markup}}
	verdict := &audit.Verdict{Problems: []audit.Problem{{Detail: markup, Remedy: markup}}, History: []entity.Record{run}}
	verdict.Account.Losses = []entity.Loss{{Reason: markup}}
	change := audit.Change{Kind: entity.Updated, Row: markup, Values: []audit.ValueChange{{Column: markup, Old: new(markup)}}}
	e := NewEntity(&audit.Evidence{Figures: b, Verdict: verdict, Changes: []audit.Change{change}, Files: []audit.FileHash{{Name: markup}}})

	var page strings.Builder
	if err := (Receipt{Lake: markup}).WritePage(&page, []Entity{e, e}, []Failure{{markup, markup}}); err != nil {
		t.Fatal(err)
	}
	for _, active := range []string{"<script", `"'>`, "src=", "url(", "@import", "ZgotmplZ"} {
		if strings.Contains(page.String(), active) {
			t.Errorf("the page holds %s", active)
		}
	}
	if !strings.Contains(page.String(), "&lt;script&gt;alert(1)") {
		t.Error("the page lost the text")
	}
}

func TestAmountsAreNeverRounded(t *testing.T) {
	for sum, want := range map[string]string{
		"1234567.50000": "1,234,567.50", "-0.00001": "-0.00001", "0.00000": "0.00", "-1000": "-1,000",
		"99999999999999999999999.12300": "99,999,999,999,999,999,999,999.123",
	} {
		if got := newTables(breakdown("North", sum, "Amount"))[0].Blocks[0].Lines[0].Cells[1]; got != want {
			t.Errorf("%s shows as %s, want %s", sum, got, want)
		}
	}
}

func TestWideFiguresAreSpreadOverTables(t *testing.T) {
	var amounts, shown []string
	for i := range 12 {
		amounts = append(amounts, fmt.Sprint("Amount", i))
	}
	tables := newTables(breakdown("North", "123456789012.00", amounts...))
	for _, table := range tables {
		if cells := table.Blocks[0].Lines[0].Cells; len(cells) != 1+len(table.Amounts) || len(strings.Join(cells, "  ")) > tableWidth {
			t.Errorf("a line is %q", cells)
		}
		shown = append(shown, table.Amounts...)
	}
	if len(tables) != 3 || !slices.Equal(shown, amounts) {
		t.Errorf("%d tables show %v", len(tables), shown)
	}
}

func TestTheCutoffStandsWhereItsDayLies(t *testing.T) {
	for day, want := range map[calendar.Day]float64{"2000-01-01": 0, "2024-07-02": 0.25, "2025-01-01": 0.5, "2030-01-01": 1} {
		b := breakdown("North", "-5.00", "Loss")
		b.Companies[0].Cutoff = day
		charts := newCharts(b)
		if len(charts) != 2 {
			t.Fatalf("got %d charts, want rows and the amount", len(charts))
		}
		for _, c := range charts {
			if got := (c.Cutoffs[0].At - plotLeft) / (plotRight - plotLeft); math.Abs(got-want) > 0.001 || c.Cutoffs[0].Text != "cutoff "+string(day) {
				t.Errorf("%s: %+v stands at %.3f of the axis, want %.3f", day, c.Cutoffs[0], got, want)
			}
			for _, bar := range c.Bars {
				if bar.Y < plotTop-0.001 || bar.Y+bar.Height > plotBottom+0.001 {
					t.Errorf("%s: %+v leaves the plot", c.Title, bar)
				}
			}
		}
	}
}

func TestRoutineRunsNeverCrowdOutASplit(t *testing.T) {
	history := append([]entity.Record{{Command: "split", Status: entity.Done}}, slices.Repeat([]entity.Record{{Command: "consolidate"}}, routineRuns+5)...)
	if e := NewEntity(&audit.Evidence{Verdict: &audit.Verdict{History: history}}); e.Runs[0].Command != "split" || len(e.Runs) != routineRuns+1 || e.RunsLeftOut != 5 {
		t.Errorf("kept %d runs, from %s, and left %d out", len(e.Runs), e.Runs[0].Command, e.RunsLeftOut)
	}
}

func TestASplitShowsNoPartOfAnAmountThatHasNoSum(t *testing.T) {
	b := breakdown("CRONUS", "1.00", "Price")
	b.Unsummed = []string{"Amount"}
	sums := map[string]string{"Amount": "1.00", "Price": "1.00"}
	run := entity.Record{Command: "split", Account: &entity.Balance{}, Rewritten: &entity.Rewritten{Rows: 1, Before: sums, Archive: sums}}
	run.Account.In = map[entity.Reason]entity.Rows{entity.Moved: {Archive: 1}}
	e := NewEntity(&audit.Evidence{Figures: b, Verdict: &audit.Verdict{History: []entity.Record{run}}})
	if lines := splitBlocks(e.Splits)[0].Lines; len(lines) != 2 || lines[1].Label != "Price" {
		t.Errorf("the lines are %+v", lines)
	}
}

func TestARefusedPublishIsShownAsFailed(t *testing.T) {
	lines := RunLines([]entity.Record{{Command: "publish", Status: entity.Done, Error: "refused"}, {Command: "publish", Status: entity.Done}})
	if lines[0].Status != "failed" || lines[0].Details != "refused" || lines[1].Status != "done" {
		t.Errorf("got %+v", lines)
	}
}

func TestChangesToTheArchiveOutlastTheSplit(t *testing.T) {
	changes := []audit.Change{{Kind: entity.Deleted, Row: "EntryNo = 4711"}}
	e := NewEntity(&audit.Evidence{Figures: breakdown("CRONUS", "1.00"), Verdict: &audit.Verdict{}, Changes: changes})
	var page strings.Builder
	if err := (Receipt{}).WritePage(&page, []Entity{e}, nil); err != nil || !strings.Contains(page.String(), "EntryNo = 4711") {
		t.Errorf("the receipt of an entity without a rule lacks the change (%v)", err)
	}
}

func pageOf(t *testing.T, evidence *audit.Evidence) string {
	t.Helper()
	evidence.Figures = breakdown("CRONUS", "1.00")
	var page strings.Builder
	if err := (Receipt{}).WritePage(&page, []Entity{NewEntity(evidence)}, nil); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

// Under a guard, an entry that is closed enters the archive, and an open one of a closed year changes unlisted.
func TestTheReceiptDoesNotTakeTheArchiveForTheClosedYears(t *testing.T) {
	page := pageOf(t, &audit.Evidence{Verdict: &audit.Verdict{}, Changes: []audit.Change{{Kind: entity.Inserted}}})
	if strings.Contains(page, "closed years") || !strings.Contains(page, ">entered the archive<") || !strings.Contains(page, "left a row live are not listed") {
		t.Errorf("the page is %s", page)
	}
}
