package entity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// loadTries bounds how often Load starts again because a run is at work.
const loadTries = 4

// Snapshot is an entity as one listing found it, beside its state.
type Snapshot struct {
	Name   string
	Layout Layout
	State  State
	// Split says that the entity has a rule, or files in data/ or archive/.
	Split bool
	// Files holds the data files by name, each row once. While a commit is pending they
	// are those that it leads to, under the names that they have now. A file that
	// the state does not know has no Fingerprint until [Snapshot.Identify].
	Files []File
	// Missing and Changed hold the state's records of files that are gone, or
	// that now have other content. Files lists the latter as unknown.
	Missing, Changed []File
	// Replaced holds such records instead where that is no loss: they are of live
	// files, and the entity's producer has written others.
	Replaced []File
	// StateFault is set if State is not what state.json holds.
	StateFault StateFault
	// Problems holds what was found in the entity's folder that stops a run.
	Problems []error
	// WorkFolder names a folder with files of a job that is under way or has failed, if there is one.
	WorkFolder string
	// HasMarker says that [Layout.Marker] is there.
	HasMarker bool
	// JobEmptiesFolders is what [WithOverwritingJobs] says of the entity.
	JobEmptiesFolders bool

	stateVersion lake.Version
	stateWritten time.Time
	// listing is what the store listed in the entity's folder, if that was kept.
	listing           []lake.Entry
	staged, summaries []lake.Entry
	// refused names the files that Problems are about, and others like them.
	refused []string
	// unknown holds the names of the files that the state has no record of.
	unknown map[string]bool
	// writtenAgain is for [Snapshot.WrittenAgain], and the other three are for [Snapshot.OverwriteAdvice].
	writtenAgain                           map[string]File
	mayBeOverwritten, hasOtherLoss, shrunk bool
	// bySynapse is for [Snapshot.MayHaveHadSuccessor], and is set only if live files are gone.
	bySynapse bool
	// perhapsCopied is for [Snapshot.PerhapsWrittenAgain].
	perhapsCopied map[string]File
	// halfCommitted names a run whose commit the state has forgotten half way.
	halfCommitted string
	// laterFile names a data file that a run wrote which the state does not know of.
	laterFile string
	// returning counts the rows of the lost files that [PutBack] keeps in the account.
	returning Rows
}

// Load reads an entity's state and lists its files. It takes no lock, and opens
// only files whose version differs from the state's. The name must be exact.
//
// To save a request, it looks at the state's copy only if the state does not
// match the files. [Update] and [LoadChecked] always do.
func Load(ctx context.Context, st lake.Reader, name string) (*Snapshot, error) {
	if !validName(name) {
		return LoadChecked(ctx, st, name)
	}
	var (
		l       = expectedLayout(ctx, name)
		seen    = recall(ctx, st, l)
		found   foundState
		entries = seen.files
	)
	err := work.Together(
		func() (err error) {
			if seen.state != nil {
				found = *seen.state
				return nil
			}
			found, err = readStateFile(ctx, st, l, l.State())
			return err
		},
		func() (err error) {
			if !seen.hasFiles {
				entries, err = lake.ListAll(ctx, st, l.Root()+"/")
			}
			return err
		},
	)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	trusted := seen.state != nil || found.fault == "" && found.Path == l.Path() && found.Pending == nil && sameFiles(found.Files, l.classify(entries).data)
	if found.fault == StateMissing {
		_, folders, err := st.Children(ctx, l.Home())
		if err != nil {
			return nil, err
		}
		trusted, found.fault = len(folders) == 0, "" // no run has left anything, so none was lost
	}
	if !trusted {
		return LoadChecked(ctx, st, name)
	}
	seen.state, seen.files, seen.hasFiles = &found, entries, true
	keep(st, l, seen)
	s, err := newSnapshot(ctx, st, l, found, entries, nil)
	if err == nil && !seen.fromCommit && len(entries) <= maxOverviewFiles {
		s.listing = entries
	}
	return s, err
}

// LoadChecked is [Load] for a reader that must notice even an old state that
// still matches the files.
func LoadChecked(ctx context.Context, st lake.Reader, name string) (*Snapshot, error) {
	if !validName(name) {
		return nil, lake.Invalidf("%q cannot be the name of an entity", name)
	}
	for tries := 1; ; tries++ {
		found, err := readNewestState(ctx, st, LayoutOf(name))
		if err != nil {
			return nil, err
		}
		l, err := expectedLayout(ctx, name).settle(found.State)
		if err != nil {
			return nil, err
		}
		entries, err := lake.ListAll(ctx, st, l.Root()+"/")
		if err != nil {
			return nil, err
		}
		steady := found.Pending == nil && sameFiles(found.Files, l.classify(entries).data)
		if !steady {
			compared, err := compareWithHistory(ctx, st, l, found)
			if err != nil {
				return nil, err
			}
			// A commit may have come after the state was read.
			version, err := versionOf(ctx, st, l.State())
			if err != nil {
				return nil, err
			}
			if version == found.version {
				found, steady = compared, true
			}
		}
		if steady || tries > loadTries {
			s, err := newSnapshot(ctx, st, l, found, entries, nil)
			if !Outdated(err) || tries > loadTries {
				return s, err
			}
		}
	}
}

func versionOf(ctx context.Context, st lake.Reader, name string) (lake.Version, error) {
	body, entry, err := st.Get(ctx, name, lake.AnyVersion, lake.Range{Length: 1})
	if errors.Is(err, fs.ErrNotExist) {
		return lake.Absent, nil
	}
	if err != nil {
		return lake.Absent, err
	}
	return entry.Version, body.Close()
}

// sameFiles reports whether two sorted lists hold the same names and versions.
func sameFiles(a, b []File) bool {
	return slices.EqualFunc(a, b, func(a, b File) bool { return a.Name == b.Name && a.Version == b.Version })
}

func byName(a, b File) int { return strings.Compare(a.Name, b.Name) }

func index(files []File) map[string]File {
	named := make(map[string]File, len(files))
	for _, f := range files {
		named[f.Name] = f
	}
	return named
}

// newSnapshot matches a listing against the state. Footers that are described
// in seen are not read again.
func newSnapshot(ctx context.Context, st lake.Reader, l Layout, stored foundState, entries []lake.Entry, seen []File) (*Snapshot, error) {
	state, found := stored.State, l.classify(entries)
	s := &Snapshot{
		Name: l.Name(), Layout: l, State: state, Files: found.data, Problems: found.problems, WorkFolder: found.workFolder,
		HasMarker: found.hasMarker, JobEmptiesFolders: jobEmptiesFolders(ctx, l.Name()),
		StateFault: stored.fault, stateVersion: stored.version, stateWritten: stored.written,
		staged: found.staged, summaries: found.summaries, refused: found.refused, unknown: map[string]bool{},
	}
	s.Split = state.Rule != nil || slices.ContainsFunc(s.Files, l.isOnSide)
	s.noticeLaterRun()
	records := index(s.State.Files)
	if state.Pending != nil {
		s.lookPast(state.Pending, records)
	}

	changed := make([]bool, len(s.Files))
	var doubtful []int
	for i, f := range s.Files {
		if k, _ := find(seen, f.Name); k.Version == f.Version && k.Fingerprint != "" {
			s.Files[i].Rows, s.Files[i].Fingerprint = k.Rows, k.Fingerprint
		}
		if record, ok := records[f.Name]; ok && record.Version == f.Version && record.Size == f.Size {
			s.Files[i], s.Files[i].Side = record, f.Side
		} else if ok {
			doubtful = append(doubtful, i)
		}
	}
	err := work.Requests(ctx, len(doubtful), func(ctx context.Context, n int) (err error) {
		f := &s.Files[doubtful[n]]
		record := records[f.Name]
		same := f.Fingerprint == record.Fingerprint
		if f.Fingerprint == "" {
			same, err = record.isAt(ctx, st, f.Entry())
		}
		changed[doubtful[n]] = !same
		if same {
			record.Version, record.Side = f.Version, f.Side
			*f = record
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	resaved := map[string]File{}
	for _, i := range doubtful {
		if f := s.Files[i]; changed[i] {
			s.Changed = append(s.Changed, records[f.Name])
		} else {
			resaved[f.Name] = f
		}
	}
	for i, f := range s.Files {
		if _, recorded := records[f.Name]; !recorded || changed[i] {
			s.Files[i].Unchecked, s.unknown[f.Name] = true, true
		}
		delete(records, f.Name)
	}
	s.Missing = slices.SortedFunc(maps.Values(records), byName)
	if err := s.excuseReplaced(ctx, st, resaved); err != nil {
		return nil, err
	}
	s.markArrived()
	s.markOverwrote()
	if state.Pending == nil {
		s.noticeLostCommit()
	}
	return s, s.checkContent(ctx, st)
}

// lookPast makes Files, and the state's records, show the outcome of a pending
// commit wherever it stands.
func (s *Snapshot) lookPast(p *Pending, records map[string]File) {
	s.Split = p.Split
	present := index(s.Files)
	for _, e := range s.staged {
		present[e.Name] = File{Name: e.Name, Size: e.Size, Version: e.Version}
	}
	for _, t := range p.transfers() {
		record, isData := records[t.To]
		source, waiting := present[t.From.Name]
		target, exists := present[t.To]
		published := exists && target.Size == record.Size && target.Version != t.target().Prev
		if !isData || !waiting || published {
			delete(present, t.From.Name)
			continue
		}
		delete(present, t.To)
		delete(records, t.To)
		record.Name, record.Version = t.From.Name, t.From.Version
		source.Side, source.Partition = record.Side, record.Partition
		records[record.Name], present[source.Name] = record, source
	}
	for _, f := range p.Delete {
		delete(present, f.Name)
	}
	for _, e := range s.staged {
		if _, isData := records[e.Name]; !isData {
			delete(present, e.Name)
		}
	}
	s.Files = slices.SortedFunc(maps.Values(present), byName)
}

// noticeLaterRun looks for a file whose name shows a later run than any that the state has
// counted, as when only _lakearchive/ is put back from a backup. The state's files are then
// no longer the entity's: to ask for them would undo what later runs deleted and destroyed.
func (s *Snapshot) noticeLaterRun() {
	if len(s.State.Files) == 0 || s.State.Pending != nil {
		return
	}
	at := slices.IndexFunc(s.Files, func(f File) bool { return EpochOf(path.Base(f.Name)) > s.State.Epoch && IsNamedByARun(f.Name) })
	if at < 0 {
		return
	}
	if _, recorded := index(s.State.Files)[s.Files[at].Name]; !recorded {
		s.laterFile = s.Files[at].Name
		s.State.Unproven, s.State.Files = fmt.Sprintf("%s %s", s.Layout.State(), StateOld), nil
	}
}

// noticeLostCommit looks for a run that has both staged and published files,
// though no commit is pending: its state was lost half way.
func (s *Snapshot) noticeLostCommit() {
	runs := map[string]bool{}
	for _, e := range s.staged {
		runs[stagedName.FindStringSubmatch(path.Base(e.Name))[1]] = true
	}
	for run := range runs {
		published := func(f File) bool { return strings.Contains(f.Name, run) }
		if slices.ContainsFunc(s.Files, published) && !slices.ContainsFunc(s.State.Files, published) {
			s.halfCommitted = run
			return
		}
	}
}

// Identify reads the footers of the files that have no Fingerprint yet.
func (s *Snapshot) Identify(ctx context.Context, st lake.Reader) error {
	var unknown []*File
	for i := range s.Files {
		if s.Files[i].Fingerprint == "" {
			unknown = append(unknown, &s.Files[i])
		}
	}
	return work.Requests(ctx, len(unknown), func(ctx context.Context, i int) error {
		opened, err := unknown[i].Open(ctx, st)
		if err == nil {
			*unknown[i] = unknown[i].Identified(opened)
		}
		return err
	})
}

// find looks for a name among files that are ordered by name.
func find(ordered []File, name string) (File, bool) {
	at, found := slices.BinarySearchFunc(ordered, name, func(f File, name string) int { return strings.Compare(f.Name, name) })
	if !found {
		return File{}, false
	}
	return ordered[at], true
}

// On returns the files of one side.
func (s *Snapshot) On(side Side) []File {
	return slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return f.Side != side })
}

// Loose reports whether f lies outside data/ and archive/ although the entity is
// split, as a file does that its producer has just written. It counts as live.
// A split moves it to its side, and so does any commit of an entity that
// lakearchive consolidates.
func (s *Snapshot) Loose(f File) bool { return s.Split && !s.Layout.isOnSide(f) }

// Unknown reports whether the state has no record of f, or one of other content.
func (s *Snapshot) Unknown(f File) bool { return s.unknown[f.Name] }

// Unfinished reports whether a run is under way or has left something behind.
// An [Update], even one that changes nothing, tidies that up.
func (s *Snapshot) Unfinished() bool {
	return s.State.Pending != nil || len(s.State.Attempts) > 0 || len(s.staged) > 0 || s.StateFault != "" || s.State.TableIsBehind()
}

// Recorded reports whether the state names exactly these files and versions.
func (s *Snapshot) Recorded() bool { return sameFiles(s.State.Files, s.Files) }

// SameAs reports whether two snapshots show the same files under the same
// rule, so that a plan made from one holds for the other.
func (s *Snapshot) SameAs(other *Snapshot) bool {
	return s.Split == other.Split && s.State.Rule.Equal(other.State.Rule) &&
		slices.EqualFunc(s.Files, other.Files, func(a, b File) bool {
			return a.Entry() == b.Entry() && a.Side == b.Side && a.Placed == b.Placed
		})
}

// Total sums up files.
type Total struct {
	Files int   `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// TotalOf sums up identified files.
func TotalOf(files []File) Total {
	total := Total{Files: len(files)}
	for _, f := range files {
		total.Rows += f.Rows
		total.Bytes += f.Size
	}
	return total
}
