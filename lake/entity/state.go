package entity

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest"
)

const stateFormat = 2

// State is state.json. Its size follows the number of files, never the number
// of runs. While a commit is pending, it describes the entity as it will be.
type State struct {
	// Format and Commit must come first, for readCopyHead.
	// Format stays 1 in an older entity until its first commit.
	Format int `json:"format"`
	// Commit counts the commits since the account was opened.
	Commit int64 `json:"commit"`
	// Epoch counts the runs that have begun.
	Epoch int64 `json:"epoch"`
	// CopyVersion is the version that the state's copy had when the last run ended.
	// While a listing shows it, the copy is no newer than this state.
	CopyVersion lake.Version `json:"copy_version,omitempty"`
	// Path is the entity's folder, if that is not data/<E>.
	Path string `json:"path,omitempty"`
	Memory
	Account Account `json:"account"`
	// Unproven is set if the state had to be rebuilt from history or is older than the data, and says why.
	// It then knows no files, and only [AcceptLoss] clears it.
	Unproven string `json:"unproven,omitempty"`
	// LastSuccess and LastFailure let a monitor skip history. Of two runs, the one
	// with the greater Run is the later.
	LastSuccess *RunEnd `json:"last_success,omitempty"`
	LastFailure *RunEnd `json:"last_failure,omitempty"`
	// Churn holds that of the live side, then that of the archive.
	Churn [2]Churn `json:"churn,omitzero"`
	// LastExport is when the newest of the deltas that runs have deleted was written.
	LastExport time.Time `json:"last_export,omitzero"`
	Synapse    Synapse   `json:"synapse,omitzero"`
	// Attempts holds the runs that have begun and are not in history yet: the
	// one that is running, last, and any that died.
	Attempts []Record `json:"attempts,omitempty"`
	Pending  *Pending `json:"pending,omitempty"`
	Files    []File   `json:"files,omitempty"`
	// Table is how far the Delta table has followed.
	Table table.State `json:"table,omitzero"`
}

// Memory is what commands ask an entity to remember.
type Memory struct {
	Rule    *rule.Rule     `json:"rule,omitempty"`
	Archive ArchiveStorage `json:"archive_storage,omitzero"`
	Publish table.Settings `json:"publish,omitzero"`
	// FiscalYear gives a command without the config the same years as one with it.
	FiscalYear calendar.FiscalYear `json:"fiscal_year_start,omitzero"`
	// FormerNames holds the present name of each column that the rule once knew by
	// another, so that a config which still uses that one goes on working.
	FormerNames map[string]string `json:"former_names,omitempty"`
	// Settings holds what [Remember] stored, by key.
	Settings  map[string]json.RawMessage `json:"settings,omitempty"`
	Retention Retention                  `json:"retention,omitzero"`
	// Blanked holds each list of columns that an erasure has blanked.
	Blanked [][]string `json:"blanked,omitempty"`
	// ErasedBy holds each list of columns by whose values expire or erase has chosen rows.
	ErasedBy [][]string `json:"erased_by,omitempty"`
	// DestroyedUnkeyed says that one of them did so while the exporter marked no primary key.
	DestroyedUnkeyed bool `json:"destroyed_unkeyed,omitempty"`
	// KeyRetyped says that a field of the primary key has got a type that cannot hold its old
	// values. The key then does not tie a row from before to its later self.
	KeyRetyped bool `json:"key_retyped,omitempty"`
	// Erased says that an erasure has matched rows, and ErasedOldVersions that of some row it matched only an older version.
	Erased            bool `json:"erased,omitempty"`
	ErasedOldVersions bool `json:"erased_old_versions,omitempty"`
	// LossesUnsearched is how many of [Account.Losses] had been accepted when expire or erase last ran.
	LossesUnsearched int `json:"losses_unsearched,omitempty"`
	// Auxiliary holds the names of the auxiliary files. Those of format 1 are not known.
	Auxiliary []string `json:"auxiliary,omitempty"`
	Source    Source   `json:"source,omitzero"`
}

// SynapseCannotDelete says what goes wrong where Synapse consolidates only the live folder.
const SynapseCannotDelete = "Synapse cannot apply a deletion to an archived row, and then deletes the delta, " +
	"so such rows stay unnoticed, and a date compression doubles their totals"

// RebuildAfterSynapse is the remedy for [SynapseCannotDelete]. Without a delete window, a
// rebuild would take the purged years out of the archive too.
const RebuildAfterSynapse = "set a delete window first if the lake is to keep rows that Business Central has purged, " +
	"then " + ResetSteps + ", and run consolidate --rebuild"

// Synapse records how the entity stands with the Synapse consolidation.
type Synapse struct {
	// Keep leaves the deltas manifest alone.
	Keep bool `json:"keep,omitempty"`
	// Listing is the entry that was taken out of the deltas manifest.
	Listing *manifest.Listing `json:"listing,omitempty"`
	// Announced says that a finished run has reported the take-over.
	Announced bool `json:"announced,omitempty"`
	// Claimed says that a commit has made lakearchive the entity's consolidator.
	Claimed bool `json:"claimed,omitempty"`
	// AloneSince is the run from which on no one else has been meant to write the
	// live files. It counts only while [State.Consolidated].
	AloneSince int64 `json:"alone_since,omitempty"`
}

// Pending is a commit that is decided but may not be fully applied.
type Pending struct {
	Run string `json:"run"`
	// Publish holds staged files, and Move the data files that change folder.
	Publish []Transfer `json:"publish,omitempty"`
	Move    []Transfer `json:"move,omitempty"`
	// Delete holds replaced data files and files of our own.
	Delete []File `json:"delete,omitempty"`
	// Deltas are deleted only if they have not changed.
	Deltas []File `json:"deltas,omitempty"`
	// Split is the layout that the manifests are to show.
	Split bool `json:"split"`
	// HandBack puts the entity back in the deltas manifest.
	HandBack bool `json:"hand_back,omitempty"`
	// Destroys says that the names above may hold erased values, as partition folders
	// do, so the state's copy must not keep them.
	Destroys bool `json:"destroys,omitempty"`
	// Before and WasSplit allow the commit to be withdrawn.
	Before   Memory `json:"before"`
	WasSplit bool   `json:"was_split"`
}

// Transfer gives a file its final name.
type Transfer struct {
	From File      `json:"from"`
	To   string    `json:"to"`
	Tier lake.Tier `json:"tier,omitempty"`
	// Over is the data file that has that name so far, if any. See [Run.KeepName].
	Over *File `json:"over,omitempty"`
}

// target returns where the transfer leads while nothing has changed since the commit.
func (t Transfer) target() lake.Target {
	to := lake.Target{Name: t.To, Tier: t.Tier}
	if t.Over != nil {
		to.Prev = t.Over.Version
	}
	return to
}

// Setting returns what [Remember] stored under key, or the zero T.
func Setting[T any](s *Snapshot, key string) (T, error) {
	var value T
	if raw, ok := s.State.Settings[key]; ok {
		if err := json.Unmarshal(raw, &value); err != nil {
			return value, damagedf("read setting %q of %s: %w", key, s.Layout.State(), err)
		}
	}
	return value, nil
}

// withAccount gives a state of format 1 the account that its first commit opens.
func (s State) withAccount() State {
	if s.Format == 1 {
		s.Account = Account{Balance: openBalance(RowsOf(s.Files))}
		s.Synapse.Claimed = s.Synapse.Announced
	}
	return s
}

// withoutFalseBlanks forgets that a partition's file has only blank dates. Earlier builds
// recorded that of each file that they compacted, if its folders gave its dates.
func (s State) withoutFalseBlanks() State {
	for i, f := range s.Files {
		if f.Partition != "" && f.Rows > 0 && f.Dates.First == "" {
			s.Files[i].Dates = calendar.Range{}
		}
	}
	return s
}

// validate keeps a state that was copied from another entity, or edited, from
// moving or deleting what is not this entity's.
func (s State) validate(l Layout) error {
	if s.Format < 1 {
		return errors.New("it has no format number")
	}
	if clean, _ := CleanPath(s.Path); clean != s.Path {
		return fmt.Errorf("it has the path %q", s.Path)
	}
	l = l.at(s.Path)
	if s.Rule != nil {
		if err := s.Rule.Validate(); err != nil {
			return errors.New(err.Error()) // the state's fault, so not ErrInvalid
		}
	}
	if err := s.Publish.Validate(); err != nil {
		return err
	}
	for _, a := range s.Attempts {
		if !validName(a.Run) {
			return fmt.Errorf("it names the run %q", a.Run)
		}
	}
	if s.Pending == nil {
		return nil
	}
	for _, name := range s.Pending.names() {
		if !within(name, l.Root()) && !within(name, l.Home()) && !within(name, l.Deltas()) {
			return fmt.Errorf("its pending commit names %s, which is not this entity's", name)
		}
	}
	return nil
}

func within(name, folder string) bool {
	return fs.ValidPath(name) && strings.HasPrefix(name, folder+"/")
}

// transfers yields Publish and then Move, numbered together.
func (p *Pending) transfers() iter.Seq2[int, Transfer] {
	return func(yield func(int, Transfer) bool) {
		for i, t := range p.Publish {
			if !yield(i, t) {
				return
			}
		}
		for i, t := range p.Move {
			if !yield(len(p.Publish)+i, t) {
				return
			}
		}
	}
}

// names returns every file that the commit touches.
func (p *Pending) names() []string {
	var names []string
	for _, t := range p.transfers() {
		names = append(names, t.From.Name, t.To)
	}
	for _, f := range slices.Concat(p.Delete, p.Deltas) {
		names = append(names, f.Name)
	}
	return names
}
