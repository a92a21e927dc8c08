package audit

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// Kind sorts problems by their remedy.
type Kind string

// The kinds of problem.
const (
	UnfinishedCommit  Kind = "unfinished_commit"
	ForeignFile       Kind = "foreign_file"
	MissingFile       Kind = "missing_file"
	ChangedFile       Kind = "changed_file"
	UnreadableFile    Kind = "unreadable_file"
	DoubledFile       Kind = "doubled_file"
	UncheckedFile     Kind = "unchecked_file"
	StagedCopy        Kind = "staged_copy"
	WrongSide         Kind = "wrong_side"
	DoubledKey        Kind = "doubled_key"
	DoubledPrimaryKey Kind = "doubled_primary_key"
	DoubledCompany    Kind = "doubled_company"
	DestroyedRows     Kind = "destroyed_rows"
	BrokenAccount     Kind = "broken_account"
	DamagedState      Kind = "damaged_state"
	WrongManifest     Kind = "wrong_manifest"
	StaleTable        Kind = "stale_table"
	DamagedTable      Kind = "damaged_table"
	StoppedTable      Kind = "stopped_table"
	DifferingCopy     Kind = "differing_copy"
)

// Problem is one thing that is wrong with an entity.
type Problem struct {
	Kind   Kind   `json:"kind"`
	Detail string `json:"detail"`
	// Remedy is empty if Detail includes it.
	Remedy string `json:"remedy,omitempty"`
	File   string `json:"file,omitempty"`
	// Rows counts the rows that are affected, where that is known.
	Rows     int64      `json:"rows,omitempty"`
	Examples []scan.Row `json:"examples,omitempty"`

	// inSnapshot says that the listing alone shows the problem.
	inSnapshot bool
	// damaged says that the bytes of File cannot be trusted.
	damaged bool
}

// putBack is the remedy for a file that is gone or damaged.
func (s *subject) putBack() string {
	return "put the file back from soft delete or a backup; " + entity.AcceptLossAdvice(s.Name)
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// command is a command line for a remedy.
func (s *subject) command(words string) string {
	return fmt.Sprintf("run lakearchive %s --entity %s", words, s.Name)
}

// splitCommand is the split that mends the entity, which may have no rule yet.
func (s *subject) splitCommand() string {
	if s.State.Rule == nil {
		return s.command("split") + " --date-column COLUMN --before DATE"
	}
	return s.command("split")
}

// listingProblems compares the listing with the state. It opens no file.
func (s *subject) listingProblems() []Problem {
	var problems []Problem
	for _, err := range s.Problems {
		problems = append(problems, Problem{Kind: ForeignFile, Detail: err.Error()})
	}
	for _, doubt := range s.Doubts() {
		problems = append(problems, Problem{Kind: BrokenAccount, File: s.Layout.State(), Detail: doubt.Finding, Remedy: doubt.Remedy, inSnapshot: true})
	}
	if s.StateFault == entity.StateDamaged && s.State.Unproven == "" {
		problems = append(problems, Problem{
			Kind: DamagedState, File: s.Layout.State(), Remedy: s.command("verify --repair") + ", which writes it again",
			Detail: s.Layout.State() + " is damaged, so its copy was used",
		})
	}
	for _, f := range s.Missing {
		problems = append(problems, s.lostFile(MissingFile, f, "is missing"))
	}
	for _, f := range s.Changed {
		problems = append(problems, s.lostFile(ChangedFile, f, "no longer has the content that was recorded"))
	}
	return problems
}

func (s *subject) lostFile(kind Kind, f entity.File, how string) Problem {
	p := Problem{
		Kind: kind, File: f.Name, Rows: f.Rows, Remedy: s.putBack(), inSnapshot: true,
		Detail: fmt.Sprintf("%s, with %s, %s", f.Name, count(f.Rows, "row"), how),
	}
	if s.MayHaveHadSuccessor(f) {
		p.Remedy = s.SynapseLossAdvice()
	}
	if f.Side == entity.Live {
		p.Remedy = s.OverwriteAdvice() + p.Remedy
	}
	if f.Side == entity.Live && s.State.Consolidated() {
		p.Remedy += ", after which a table reset in Business Central exports the rows that it still has"
	}
	return p
}

// afterCheck names first the consolidation that a file which was put back waits for.
func (s *subject) afterCheck(words string) string {
	if slices.ContainsFunc(s.Files, s.State.AwaitsCheck) {
		return s.command("consolidate") + ", and if the problem stays, " + s.command(words)
	}
	return s.command(words)
}

func (s *subject) repairCommand() string { return s.afterCheck("verify --repair") }

// manifestProblems checks that readers and Synapse are sent to the right place.
func (s *subject) manifestProblems(m cdm.Manifests) (problems []Problem, notes []string) {
	remedy := s.splitCommand()
	add := func(name, detail, remedy string) {
		problems = append(problems, Problem{Kind: WrongManifest, File: name, Detail: name + " " + detail, Remedy: remedy})
	}
	switch location := m.Data.Location(s.Name); {
	case location == manifest.Unlisted && (m.Data == nil || s.Layout.Path() != "" || s.Keys() != nil):
		// The dataset is not the exporter's.
	case location == manifest.Unlisted:
		notes = append(notes, manifest.DataName+" does not list the entity, so its readers do not see it")
	case len(s.Files) > 0 && m.Data.ExpectsCSV(s.Name):
		add(manifest.DataName, "names CSV files, but the rows are in Parquet files", "end its pattern in .parquet, as the next run that has deltas to merge will")
	case location == manifest.Elsewhere:
		notes = append(notes, manifest.DataName+" has patterns for the entity that were written by hand, and they were not checked")
	case s.Split && location == manifest.Flat:
		add(manifest.DataName, fmt.Sprintf("points at %s, but the live rows are in %s", s.Layout.Root(), s.Layout.Folder(entity.Live)), remedy)
	case s.Split && location == manifest.Live && m.All.Location(s.Name) != manifest.Both:
		add(manifest.AllName, "does not point at both the live and the archived rows", remedy)
	case !s.Split && location != manifest.Flat && len(s.Files) > 0:
		add(manifest.DataName, fmt.Sprintf("points at %s, but the rows are in %s", s.Layout.Folder(entity.Live), s.Layout.Root()), s.command("restore"))
	case !s.Split && m.Misleads(s.Name, cdm.Layout{}):
		add(manifest.AllName, "points at the two sides, but the rows are in "+s.Layout.Root(), s.command("restore"))
	}
	if s.Split && m.Deltas.Has(s.Name) && !s.State.Synapse.Keep {
		add(manifest.DeltasName, "lists the entity, so the Synapse consolidation would delete its archive",
			"turn the Synapse trigger off and "+remedy)
	}
	return problems, notes
}
