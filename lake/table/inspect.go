package table

import (
	"context"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// Level reports whether a [Sync] would find nothing to do. It takes two small
// reads, and does not look at the copies. held is [Request.Held].
func Level(ctx context.Context, st lake.Reader, entity string, settings Settings, state State, files []File, held bool, now time.Time) (bool, error) {
	log := state.Log
	if log == nil || state.Owed != (Owed{}) || !held && log.expiryDue(settings.KeepFor(), now) || len(files) != len(log.Files) {
		return false, nil
	}
	_, rest := pair(files, log.Files, func(i int, a deltalog.Add) bool { return a.Tags[tagOrigin] == files[i].origin() })
	if len(rest) > 0 {
		return false, nil
	}
	r := reader{st: st, folder: settings.Folder(), entity: entity}
	if trusted, err := r.stillAt(ctx, log); err != nil || !trusted {
		return false, unlessStopped(err)
	}
	ahead, err := r.hasVersion(ctx, log.Version+1)
	return err == nil && !ahead, unlessStopped(err)
}

// Orphan is a file of a table whose rows the entity may have lost.
type Orphan struct {
	Name, Side string
	// Partition is the folders that the file's source had below its side.
	Partition string
	Rows      int64
	// Exact is that of [Copy].
	Exact bool
}

// Find looks under a name for a table that was published for the entity, and returns
// the zero Settings if there is none. They are On only if the entity still has every file
// of the table that holds rows. It also returns those that the entity lacks.
func Find(ctx context.Context, st lake.Reader, entity, name string, files []File) (Settings, []Orphan, error) {
	settings := Settings{Name: name}
	r := reader{st: st, folder: settings.Folder(), entity: entity}
	listed, err := r.list(ctx, "")
	if err != nil {
		return Settings{}, nil, err
	}
	log, err := r.load(ctx, listed)
	if err != nil || log.Version < 0 {
		return Settings{}, nil, unlessStopped(err)
	}
	stored := make(map[string]bool, len(files))
	for _, f := range files {
		stored[f.Fingerprint] = true
	}
	var orphans []Orphan
	for _, a := range log.Files {
		if stored[a.Tags[tagFingerprint]] || a.ParseStats().Rows == 0 {
			continue
		}
		side, partition, _ := strings.Cut(path.Dir(nameOf(a.Path)), "/")
		orphans = append(orphans, Orphan{
			Name: r.path(nameOf(a.Path)), Side: strings.TrimPrefix(side, SideColumn+"="), Partition: partition,
			Rows: a.ParseStats().Rows, Exact: a.Tags[tagRewritten] == "",
		})
	}
	settings.On = len(orphans) == 0
	return settings, orphans, nil
}

// Copy is a data file of a table.
type Copy struct {
	// Entry has the version [lake.Absent] if the file is missing.
	lake.Entry
	// LoggedSize and LoggedRows are what the log tells readers.
	LoggedSize, LoggedRows int64
	// Exact says that it should have its source's bytes. Otherwise its columns
	// were renamed or converted.
	Exact bool
}

// Comparison sets a table beside its entity.
type Comparison struct {
	// Version is -1 if the table has no log.
	Version int64
	// Copies holds the copy of each file that was given, or nil if there is none.
	Copies []*Copy
	// Extra counts the files of the table that are copies of none of them.
	Extra int
	// Stopped matches [ErrStopped] if the log is damaged or no longer ours.
	Stopped error
	// BrokenPointer says that _last_checkpoint leads nowhere.
	BrokenPointer bool
	// FromBackup says that files of versions which had been deleted are back.
	FromBackup bool
}

// Compare reads a table as its readers do, from the log and a listing.
func Compare(ctx context.Context, st lake.Reader, entity string, settings Settings, state State, files []File) (Comparison, error) {
	r := reader{st: st, folder: settings.Folder(), entity: entity}
	listed, err := r.list(ctx, "")
	if err != nil {
		return Comparison{}, err
	}
	log, stopped := r.load(ctx, listed)
	if err := unlessStopped(stopped); err != nil {
		return Comparison{}, err
	}
	remembered := state.Log
	if stopped == nil && remembered != nil && remembered.contradicts(&log) {
		stopped = r.unusable("the log of %s no longer says what was written to it", r.folder)
	}
	version := log.Version
	if remembered != nil && (stopped != nil || log.Version < 0) {
		log = *remembered // which still tells where the copies are
	}
	c := r.compare(&log, listed, files)
	c.Version, c.Stopped, c.BrokenPointer = version, stopped, log.Checkpoint == brokenPointer
	if stopped == nil && version >= 0 {
		c.FromBackup, err = r.isFromBackup(ctx, remembered, &log, listed)
	}
	return c, err
}

// contradicts reports whether two accounts of one version differ.
func (l *Log) contradicts(other *Log) bool {
	if l.Version != other.Version || l.Metadata.ID != other.Metadata.ID {
		return false
	}
	return !reflect.DeepEqual(l.Metadata, other.Metadata) || !slices.EqualFunc(l.Files, other.Files, func(a, b deltalog.Add) bool {
		a.DataChange = b.DataChange // a checkpoint does not keep it
		return reflect.DeepEqual(a, b)
	})
}

// Whole reports whether the table shows exactly the files, as far as the log and
// the sizes of the copies tell.
func (c Comparison) Whole() bool {
	lacking := func(c *Copy) bool { return c == nil || c.Size != c.LoggedSize }
	return c.Version >= 0 && c.Stopped == nil && !c.BrokenPointer && c.Extra == 0 && !slices.ContainsFunc(c.Copies, lacking)
}

func (r reader) compare(log *Log, listed listing, files []File) Comparison {
	// Files without a hash can have equal footers and other values, so each first gets
	// the copy that was made from it. The rest have moved, or the lake was copied.
	madeFromIt := func(i int, a deltalog.Add) bool { return a.Tags[tagOrigin] == files[i].origin() }
	paired, rest := pair(files, log.Files, madeFromIt, func(int, deltalog.Add) bool { return true })
	c := Comparison{Copies: make([]*Copy, len(files)), Extra: len(rest)}
	for i, a := range paired {
		if a != nil {
			name := nameOf(a.Path)
			c.Copies[i] = &Copy{Entry: listed[name], LoggedSize: a.Size, LoggedRows: a.ParseStats().Rows, Exact: a.Tags[tagRewritten] == ""}
			c.Copies[i].Name = r.path(name)
		}
	}
	return c
}
