package main

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/figures"
)

func TestReportPrintsTheNotesOfItsVerdict(t *testing.T) {
	notice := entity.Source{Table: "public.orders", InTransfer: true}.TransferNotice()
	var result reportResult
	result.Entities = []report.Entity{{Breakdown: &figures.Breakdown{Entity: "public.orders"}, Verdict: report.Verdict{Sound: true, Notes: []string{notice}}}}
	var out output.Text
	describeReport(&out, result)
	if !strings.Contains(out.String(), "Note on public.orders: some of its rows may be in the table") {
		t.Errorf("the verdict lacks its note:\n%s", out.String())
	}
}
