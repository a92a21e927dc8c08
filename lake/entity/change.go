package entity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// change is what a command has asked of its Run.
type change struct {
	lastExport time.Time // of the deltas that are to be deleted
	compacted  [2]bool   // by side

	split    bool
	handBack bool
	// sorted says that the command has put every row on its side.
	sorted bool
	// These are set by MarkChecked, MarkCompared and Claim.
	checked, compared, claimed bool

	// keptChecked names the staged files that were given to KeepChecked.
	keptChecked map[string]bool

	// keptNames holds, by the name of a staged file, the file whose name it takes.
	keptNames map[string]File

	// respelled holds the partition of each file that was given to Respell, by name.
	respelled map[string]partition.Path

	memory Memory
	booked Balance
	// actions holds what becomes of listed or staged files, by name. Others stay.
	actions map[string]action
	// staged holds new data files, and auxiliary the new files of the home folder.
	staged    []File
	auxiliary []Transfer
	discards  []File
	deltas    []File
	// loss and damaged are set by AcceptLoss.
	loss    *Loss
	damaged []Transfer
	// putBack names the staged files that [PutBack] has copied from spares, and
	// stillMissing holds the records of the files that have none.
	putBack        map[string]bool
	stillMissing   []File
	forgetVersions bool
	leavesMarker   bool
	// removedGone counts the rows that removed/ no longer holds.
	removedGone int64
	rolledUp    bool
	// These are set by RecordDestruction and ForgetQuotedValues.
	destruction   *Destruction
	forgetsQuotes bool
	// touchedFiles and waiting outlast staged and actions. See forgetRequests.
	touchedFiles bool
	waiting      map[string]bool
	// stagedNames holds every name that a Put was tried on.
	stagedNames []string
	serial      int
}

// action drops a file, or describes it as it will be.
type action struct {
	file File
	drop bool
}

// Stage writes one new Parquet file for each of sides. fill gets their writers
// in that order, and returns what the row filter or writer reported for each.
// A file without rows is kept only if its side would otherwise have no file.
//
// Rows must either belong to their side by the stored rule, or come from a file
// of that side that the run drops. One for a [Side.Removed] goes to
// removed/<run>/.
// The Files returned can be opened until the commit, which renames them.
func (r *Run) Stage(ctx context.Context, fill func(outs []io.Writer) ([]columnar.Summary, error), sides ...Side) ([]File, error) {
	return r.StageIn(ctx, "", fill, sides...)
}

// StageIn is [Run.Stage] for rows of a partition, which is that of their sources.
func (r *Run) StageIn(ctx context.Context, in partition.Path, fill func(outs []io.Writer) ([]columnar.Summary, error), sides ...Side) ([]File, error) {
	files := make([]File, len(sides))
	var summaries []columnar.Summary
	var nest func(outs []io.Writer) error
	nest = func(outs []io.Writer) (err error) {
		i := len(outs)
		if i == len(sides) {
			summaries, err = fill(outs)
			return err
		}
		files[i], err = r.put(ctx, func(w io.Writer) error {
			if r.compresses(sides[i]) {
				w = columnar.Zstd(w)
			}
			return nest(append(outs, w))
		})
		return err
	}
	if err := nest(nil); err != nil {
		return nil, err
	}
	if len(summaries) != len(sides) {
		return nil, fmt.Errorf("stage %d files: got %d summaries", len(sides), len(summaries))
	}
	for i, s := range summaries {
		if s.Bytes != files[i].Size {
			return nil, fmt.Errorf("stage %s: it holds %d bytes, and %d were verified", files[i].Name, files[i].Size, s.Bytes)
		}
		files[i].Side, files[i].Rows, files[i].Fingerprint = sides[i], s.Rows, s.Fingerprint
		files[i].Partition, files[i].Zstd = in, r.compresses(sides[i])
		if s.Outline != nil && !sides[i].isRemoved() && r.opts.Table.Publishes(r.Snapshot) {
			if err := r.table.footers.Add(s.Fingerprint, s.Outline); err != nil {
				return nil, err
			}
		}
	}
	r.edit(func(c *change) { c.staged = append(c.staged, files...) })
	return files, nil
}

// StageAuxiliary writes a file that the commit publishes as _lakearchive/<E>/name.
// The name must hold [Run.ID], so that no name is ever used twice.
func (r *Run) StageAuxiliary(ctx context.Context, name string, fill func(io.Writer) error) error {
	to := r.layout.Home() + "/" + name
	if !strings.Contains(name, r.ID) || !within(to, r.layout.Home()) {
		return fmt.Errorf("stage %s: its name must be a plain path that holds the run's ID", to)
	}
	file, err := r.put(ctx, fill)
	if err == nil {
		r.edit(func(c *change) { c.auxiliary = append(c.auxiliary, Transfer{From: file, To: to}) })
	}
	return err
}

// put writes one file into staging.
func (r *Run) put(ctx context.Context, fill func(io.Writer) error) (File, error) {
	if err := r.takeOver(ctx); err != nil {
		return File{}, err
	}
	name := r.nextStagedName()
	hash := xxh3.New()
	entry, err := r.st.Put(ctx, lake.Target{Name: name}, func(w io.Writer) error {
		return fill(io.MultiWriter(w, hash))
	})
	return File{Name: name, Size: entry.Size, Version: entry.Version, Hash: hashText(hash.Sum64())}, err
}

func (r *Run) nextStagedName() (name string) {
	r.edit(func(c *change) {
		c.serial++
		name = fmt.Sprintf("%s/_%s-%05d.staged", r.layout.Staging(), r.ID, c.serial)
		c.stagedNames = append(c.stagedNames, name)
	})
	return name
}

func (r *Run) edit(fn func(c *change)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn(&r.change)
}

// Drop deletes a file of the snapshot, once the commit's new files are published.
func (r *Run) Drop(f File) {
	r.edit(func(c *change) { c.actions[f.Name] = action{file: f, drop: true} })
}

// KeepName has a staged file overwrite one that the run drops, in the same partition and
// side, so that the program which wrote that one can still replace it by its name.
func (r *Run) KeepName(staged, dropped File) {
	r.edit(func(c *change) { c.keptNames[staged.Name] = dropped })
}

// Place puts a whole file, listed or staged, on a side, and records what f says
// of its Rows, Dates and Increment. If that is another folder, the file moves
// there under a fresh name. A [Side.Removed] sets it aside in removed/<run>/,
// under a name that shows f.Reason.
func (r *Run) Place(f File, side Side) {
	f.Side = side
	r.edit(func(c *change) { c.actions[f.Name] = action{file: f} })
}

// Respell moves a listed file to f.Partition, which is another spelling of the partition
// that it lies in. It stays on its side, unless it is placed or dropped afterwards.
func (r *Run) Respell(f File) {
	r.Place(f, f.Side)
	r.edit(func(c *change) {
		if c.respelled == nil {
			c.respelled = map[string]partition.Path{}
		}
		c.respelled[f.Name] = f.Partition
	})
}

// Discard deletes a delta or an auxiliary file with the commit. A delta that is
// no longer at e.Version stays, and blocks nothing.
func (r *Run) Discard(e lake.Entry) {
	f := File{Name: e.Name, Size: e.Size, Version: e.Version}
	r.edit(func(c *change) {
		if path.Dir(e.Name) == r.layout.Deltas() {
			c.deltas, c.lastExport = append(c.deltas, f), later(c.lastExport, e.Modified)
		} else {
			c.discards = append(c.discards, f)
		}
	})
}

// SetRule stores the rule and gives the entity the split layout. The caller
// vouches that the commit leaves every row on the side that the rule names.
func (r *Run) SetRule(stored rule.Rule) {
	r.edit(func(c *change) {
		c.memory.Rule, c.split, c.sorted = &stored, true, true
		r.outcome.Record.Rule = &stored
	})
}

// AmendRule stores the entity's rule with new names for its columns, or with cutoffs for
// companies that had no rows. Unlike [Run.SetRule], it says nothing about the side that any row is on.
func (r *Run) AmendRule(renamed rule.Rule) {
	r.edit(func(c *change) {
		names := map[string]string{c.memory.Rule.Column: renamed.Column}
		for i, g := range c.memory.Rule.Where {
			names[g.Column] = renamed.Where[i].Column
		}
		for former, last := range c.memory.FormerNames {
			names[former] = cmp.Or(names[former], names[last], last)
		}
		maps.DeleteFunc(names, func(former, present string) bool { return former == present })
		c.memory.FormerNames = names
		c.memory.Rule = &renamed
		r.outcome.Record.Rule = &renamed
	})
}

// MarkChecked clears [File.Unchecked] on every file of the commit.
func (r *Run) MarkChecked() { r.edit(func(c *change) { c.checked = true }) }

// KeepChecked says that no row of the staged files comes from one that is
// [File.Unchecked]. They then go on winning ties against a file that was put back.
func (r *Run) KeepChecked(staged ...File) {
	r.edit(func(c *change) {
		if c.keptChecked == nil {
			c.keptChecked = map[string]bool{}
		}
		for _, f := range staged {
			c.keptChecked[f.Name] = true
		}
	})
}

// MarkCompared clears [File.Arrived] on every file of the commit.
func (r *Run) MarkCompared() { r.edit(func(c *change) { c.compared = true }) }

// Claim makes the commit take the entity from Synapse, and count it as one that
// lakearchive consolidates, even if no data changes. Only a restore hands it back.
func (r *Run) Claim() { r.edit(func(c *change) { c.claimed = true }) }

// Unsplit moves every file out of data/ and archive/, and forgets the rule. With
// handBack, it last of all puts the entity back in the deltas manifest.
func (r *Run) Unsplit(handBack bool) {
	r.edit(func(c *change) {
		c.memory.Rule, c.split, c.handBack = nil, false, handBack
		r.outcome.Record.Rule = nil
	})
}

// Remember stores value in the state with the commit, for [Setting] to read.
// It is rewritten by every run, so it should stay small.
func Remember[T any](r *Run, key string, value T) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode setting %q: %w", key, err)
	}
	r.edit(func(c *change) {
		if c.memory.Settings == nil {
			c.memory.Settings = map[string]json.RawMessage{}
		}
		c.memory.Settings[key] = raw
	})
	return nil
}

// Count adds n to one of the figures that history keeps for the run.
func (r *Run) Count(name string, n int64) {
	r.edit(func(*change) {
		if r.outcome.Record.Counts == nil {
			r.outcome.Record.Counts = map[string]int64{}
		}
		r.outcome.Record.Counts[name] += n
	})
}
