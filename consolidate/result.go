package consolidate

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// Result says what a consolidation did to one entity, or would do.
type Result struct {
	Entity string `json:"entity"`
	// Deltas were read. Each of their DeltaRows is counted in one of the next five.
	Deltas    int64 `json:"deltas"`
	DeltaRows int64 `json:"delta_rows"`
	Inserted  int64 `json:"inserted"`
	Updated   int64 `json:"updated"`
	Deleted   int64 `json:"deleted"`
	// Ignored rows were older than another, unchanged, or deleted nothing.
	Ignored int64 `json:"ignored"`
	// Purged counts deletions outside the delete window, whose rows stay.
	Purged int64 `json:"purged"`

	// Older counts the ignored rows of new deltas that are older than the stored ones.
	Older int64 `json:"older_than_stored,omitempty"`
	// Duplicates counts stored rows that gave way to another of the same key.
	Duplicates int64 `json:"duplicates"`
	// DeletedAgain counts the rows of adopted files that had been deleted before.
	DeletedAgain int64 `json:"deleted_again,omitempty"`
	// Destroyed counts the rows that were left out because expire or erase has
	// destroyed them, and Blanked those whose erased columns were blanked again.
	Destroyed int64 `json:"destroyed_before,omitempty"`
	Blanked   int64 `json:"blanked_again,omitempty"`
	// SetAside counts the rows that went to removed/.
	SetAside int64 `json:"set_aside"`
	// LateChanges counts the changes to rows that were or are now archived.
	LateChanges int64 `json:"late_changes"`
	// Rounded counts values that had more decimal places than their column.
	Rounded int64 `json:"rounded"`

	// Rebuilt names the companies whose stored rows were replaced, or the entity if it
	// has none. KeptOld counts the rows that stayed because they are older than the
	// delete window.
	Rebuilt []string `json:"rebuilt,omitempty"`
	KeptOld int64    `json:"kept_older_than_window,omitempty"`
	// Unreplaced is how many of their rows, at least, were set aside with none loaded in their place.
	Unreplaced int64 `json:"set_aside_unreplaced,omitempty"`

	// The rows that a restore ignored: their key is stored, the source has deleted
	// them since, they are old versions of rows that were changed, or summaries stand for them.
	AlreadyStored int64 `json:"already_stored,omitempty"`
	DeletedSince  int64 `json:"deleted_since,omitempty"`
	OldVersions   int64 `json:"old_versions,omitempty"`
	Summarised    int64 `json:"summarised,omitempty"`

	// TakesOver is set by a dry run if the entity is to leave the deltas manifest.
	TakesOver bool `json:"takes_over_from_synapse,omitempty"`

	FilesRewritten int `json:"files_rewritten"`
	FilesAdded     int `json:"files_added"`
	FilesMerged    int `json:"files_merged"`
	DeltasDeleted  int `json:"deltas_deleted"`
	DeltasKept     int `json:"deltas_kept"`
	// KeepsDeltas repeats [Options.KeepDeltas].
	KeepsDeltas bool `json:"-"`
	// KeptFor names the companies for whose own rebuild that of another has kept the deltas.
	KeptFor []string `json:"-"`

	ColumnsAdded []string `json:"columns_added,omitempty"`
	// ColumnsRenamed holds the new name of each old one, and ColumnsRetyped the new
	// type of each column.
	ColumnsRenamed map[string]string `json:"columns_renamed,omitempty"`
	ColumnsRetyped map[string]string `json:"columns_retyped,omitempty"`

	Notes []string `json:"notes,omitempty"`
	// Outcome is empty after a dry run, and if there was nothing to do.
	Outcome entity.Outcome `json:"outcome,omitzero"`
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// add takes in what became of the keys, and of the files.
func (r *Result) add(keys keyCounts, files fileCounts) {
	r.Inserted, r.Updated, r.Deleted, r.Purged = keys.inserted, keys.updated, keys.deleted, keys.purged
	r.Duplicates, r.DeletedAgain = keys.duplicates, keys.deletedAgain
	r.AlreadyStored, r.DeletedSince, r.OldVersions = keys.alreadyStored, keys.deletedSince, keys.oldVersions
	r.Destroyed, r.Blanked, r.Summarised = keys.destroyed, keys.blanked, keys.summarised
	r.Ignored = r.DeltaRows - r.Inserted - r.Updated - r.Deleted - r.Purged
	r.LateChanges, r.SetAside = keys.archivedChanged+files.lateArrivals, files.rowsSetAside
	r.FilesRewritten, r.FilesAdded, r.FilesMerged = files.rewritten, files.added, files.merged
}

// describeColumns says how the table differs from the stored files.
func (r *Result) describeColumns(j *rewrite.Job, stored []*rewrite.File) {
	stored = rewrite.Where(stored, func(f *rewrite.File) bool { return f.Tally().Staying() > 0 })
	var unknown []string
	for _, c := range j.Table.Columns {
		if !c.Stored && len(stored) > 0 {
			r.ColumnsAdded = append(r.ColumnsAdded, c.Name)
		}
		if !c.Stored && c.Format == "" && !c.KeepsValues() {
			unknown = append(unknown, c.Name)
		}
	}
	if len(unknown) > 0 {
		r.note("stored as text, since the entity's definition does not list them: %s", strings.Join(unknown, ", "))
	}
	r.ColumnsRenamed, r.ColumnsRetyped = j.Renames(stored), j.Retypes(stored)
}

// warnOfCaptions names the fields that go on having a column for each of their captions.
func (r *Result) warnOfCaptions(ctx context.Context, e *storedEntity) error {
	for _, c := range e.Table.Columns {
		captions := e.Table.Captions(c.Name)
		if len(captions) == 1 || captions[0] != c.Name {
			continue
		}
		doubtful, err := e.InDoubt(ctx, e.stored, c.Name)
		if err != nil {
			return err
		}
		if doubtful {
			r.note("%s are one field, but stay separate columns, since some rows do not show which of them has the last value; "+
				"a reset of the table settles that for the rows that Business Central still has", strings.Join(captions, " and "))
		}
	}
	return nil
}

// record puts the figures in the run's history.
func (r *Result) record(run *entity.Run) {
	for name, n := range map[string]int64{
		"deltas": r.Deltas, "inserted": r.Inserted, "updated": r.Updated, "deleted": r.Deleted, "ignored": r.Ignored,
		"purged": r.Purged, "duplicates": r.Duplicates, "set_aside": r.SetAside, "late_changes": r.LateChanges,
		"rounded": r.Rounded, "files_rewritten": int64(r.FilesRewritten), "files_added": int64(r.FilesAdded),
		"files_merged": int64(r.FilesMerged), "deltas_deleted": int64(r.DeltasDeleted),
		"older_than_stored": r.Older, "deleted_again": r.DeletedAgain, "kept_older_than_window": r.KeptOld,
		"destroyed_before": r.Destroyed, "blanked_again": r.Blanked,
		"columns_renamed": int64(len(r.ColumnsRenamed)), "columns_retyped": int64(len(r.ColumnsRetyped)),
	} {
		if n != 0 {
			run.Count(name, n)
		}
	}
}
