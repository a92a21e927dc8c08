package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
)

// countPhrase says one of a run's counts: format takes the number with its noun.
type countPhrase struct{ name, noun, format string }

// countPhrases lists what was read, then what happened to rows, then to files.
func countPhrases() []countPhrase {
	return []countPhrase{
		{"deltas", "delta", "read %s"},
		{"inserted", "row", "inserted %s"},
		{"updated", "row", "updated %s"},
		{"deleted", "row", "deleted %s"},
		{"ignored", "row", "ignored %s"},
		{"purged", "row", "kept %s that the source purged"},
		{"date_compressions", "date compression", "applied %s"},
		{"older_than_stored", "row", "found %s older than the stored ones"},
		{"kept_older_than_window", "row", "kept %s from before the delete window"},
		{"deleted_again", "deleted row", "found %s in an adopted file"},
		{"duplicates", "stored duplicate", "dropped %s"},
		{"late_changes", "late change", "made %s"},
		{"rounded", "value", "rounded %s"},
		{"rows_archived", "row", "archived %s"},
		{"rows_unarchived", "archived row", "brought back %s"},
		{"offloaded", "row", "took in %s from the database"},
		{"returned", "row", "left %s to the database"},
		{"set_aside", "row", "set %s aside"},
		{"columns_renamed", "column", "renamed %s"},
		{"columns_retyped", "column", "changed the type of %s"},
		{"files_added", "file", "added %s"},
		{"files_rewritten", "file", "rewrote %s"},
		{"files_moved", "file", "moved %s"},
		{"files_put_back", "file", "put %s back"},
		{"files_to_check", "file", "left %s to be checked"},
		{"files_merged", "small file", "merged %s"},
		{"deltas_deleted", "delta", "deleted %s"},
	}
}

// describeCounts puts a run's counts in a sentence. One that has no phrase, as
// from a later version, comes last under its own name.
func describeCounts(counts map[string]int64) string {
	rest := maps.Clone(counts)
	var parts []string
	for _, phrase := range countPhrases() {
		if n := counts[phrase.name]; n != 0 {
			parts = append(parts, fmt.Sprintf(phrase.format, output.Plural(n, phrase.noun)))
		}
		delete(rest, phrase.name)
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		if n := rest[name]; n != 0 {
			parts = append(parts, output.Count(n)+" "+strings.ReplaceAll(name, "_", " "))
		}
	}
	if n := len(parts); n > 1 {
		return strings.Join(parts[:n-1], ", ") + " and " + parts[n-1]
	}
	return strings.Join(parts, "")
}
