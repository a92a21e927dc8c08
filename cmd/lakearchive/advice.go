package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

// maxNamed is how many entities one sentence names.
const maxNamed = 5

// advice gathers what the user must hear after entities were changed, so that
// a lake of hundreds says each thing once.
type advice struct {
	warnings   []string
	recovered  []string
	tookOver   []string
	firstSplit []string
}

func (a *advice) add(name string, outcome entity.Outcome, notes []string) {
	for _, text := range slices.Concat(notes, outcome.Warnings) {
		a.warn(name, text)
	}
	if outcome.Recovered != "" {
		a.recovered = append(a.recovered, name)
	}
	if outcome.TookOver {
		a.tookOver = append(a.tookOver, name)
	}
}

func (a *advice) addConsolidation(result consolidate.Result) {
	a.add(result.Entity, result.Outcome, result.Notes)
	if result.TakesOver {
		a.tookOver = append(a.tookOver, result.Entity)
	}
}

func (a *advice) warn(name, text string) {
	if !strings.Contains(text, name) {
		text = name + ": " + text
	}
	a.warnings = append(a.warnings, text)
}

func (a *advice) give(inv *invocation) {
	if len(a.recovered) > 0 {
		inv.out.Note("Finished the commit that an earlier run left on %s.", nameSome(a.recovered))
	}
	for _, warning := range a.warnings {
		inv.out.Warn("%s", warning)
	}
	took, see := "took", "now see"
	if inv.dryRun {
		took, see = "would take", "would see"
	}
	if len(a.tookOver) > 0 {
		inv.out.Warn("this run %s %s out of %s, so that Synapse leaves the data alone; "+
			"run lakearchive run, or consolidate, after each export instead, and turn the Synapse trigger off; "+
			"also stop any Power Automate flow that starts Consolidation_OneEntity, which ignores that list",
			took, nameAll(slices.Compact(slices.Sorted(slices.Values(a.tookOver)))), manifest.DeltasName)
	}
	if len(a.firstSplit) > 0 {
		inv.out.Warn("most readers of %s %s no rows, or only live ones, until they are changed; "+
			"lakearchive views prints the definitions that they need", nameAll(a.firstSplit), see)
	}
}

// nameAll is for a list that the user must act on.
func nameAll(names []string) string { return strings.Join(names, ", ") }

// nameSome is for a list that only informs.
func nameSome(names []string) string {
	if len(names) <= maxNamed {
		return nameAll(names)
	}
	return fmt.Sprintf("%s and %s more", strings.Join(names[:maxNamed-1], ", "), output.Count(len(names)-maxNamed+1))
}
