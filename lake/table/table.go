package table

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

const (
	// Root is the folder that holds every table of a lake.
	Root = "tables"
	// SideColumn is the first partition column: live or archive.
	SideColumn = "lakearchive_side"
	// DefaultKeep is how long a replaced version stays readable.
	DefaultKeep = 48 * time.Hour
)

// ErrStopped marks what keeps a table from following its entity until a person
// acts, as against a failure that a rerun mends.
var ErrStopped = errors.New("publishing has stopped")

func stoppedf(format string, args ...any) error {
	return lake.Mark(fmt.Errorf(format, args...), ErrStopped)
}

// Settings is what an entity remembers about its table.
type Settings struct {
	// Name is empty if the entity was never published. It outlasts On.
	Name string `json:"name,omitempty"`
	On   bool   `json:"on,omitempty"`
	// Keep is nil for [DefaultKeep].
	Keep *Keep `json:"keep,omitempty"`
}

// Keep is how long a replaced version stays readable. It is stored as text, such as 48h0m0s.
type Keep time.Duration

// MarshalText writes the duration.
func (k Keep) MarshalText() ([]byte, error) { return []byte(time.Duration(k).String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Keep) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	*k = Keep(d)
	return err
}

// Folder is where the table lies.
func (s Settings) Folder() string { return Root + "/" + s.Name }

// KeepFor returns how long a replaced version stays readable.
func (s Settings) KeepFor() time.Duration {
	if s.Keep == nil {
		return DefaultKeep
	}
	return time.Duration(*s.Keep)
}

// Validate keeps an edited name from leading out of [Root].
func (s Settings) Validate() error {
	if s.Name != identifier(s.Name) || s.On && s.Name == "" {
		return fmt.Errorf("it names the table %q", s.Name)
	}
	return nil
}

// State is how far a table has followed its entity. Its size follows the number
// of files in the table's folder, never the number of versions.
type State struct {
	Owed Owed `json:"owed,omitzero"`
	// Stopped says why the last [Sync] gave [ErrStopped].
	Stopped string `json:"stopped,omitempty"`
	Log     *Log   `json:"log,omitempty"`
}

// IsNew reports whether no version is known to have been published.
func (s State) IsNew() bool { return s.Log == nil && !s.Owed.Forget }

// Owed is what the entity's commits have asked of the table since the last
// [Sync] that succeeded. The commit point stores it, so a crash cannot lose it.
type Owed struct {
	// Commits counts them. Over 1, an earlier Sync may have left something behind.
	Commits int `json:"commits,omitempty"`
	// RowsChanged is false if they only moved rows between files and sides.
	RowsChanged bool `json:"rows_changed,omitempty"`
	// Forget asks that nothing be left of any older version.
	Forget bool `json:"forget,omitempty"`
}

// Log is the table at its newest version, and what is due to be cleaned up.
type Log struct {
	deltalog.Snapshot
	// Checkpoint is the version that _last_checkpoint names, and Pointer the
	// store's version of that file.
	Checkpoint int64        `json:"checkpoint,omitempty"`
	Pointer    lake.Version `json:"pointer,omitempty"`
	// Oldest is the first version whose files are all kept. OldestReplaced is when
	// the next one was committed, or zero if that has to be looked up.
	Oldest         int64     `json:"oldest,omitempty"`
	OldestReplaced time.Time `json:"oldest_replaced,omitzero"`
}

// File is a data file of the entity.
type File struct {
	lake.Entry
	// Side is the value of [SideColumn].
	Side      string
	Partition partition.Path
	Rows      int64
	// Fingerprint and Hash identify the content. Hash may be empty.
	Fingerprint, Hash string
	// Shared says that another program may write into the file, so that its copy
	// must not be a hard link.
	Shared bool
}

// The tags of an add action, which tie a copy to the entity's file.
const (
	tagFingerprint = "lakearchive.fingerprint"
	tagHash        = "lakearchive.hash"
	// tagOrigin stands in for the hash that a file of another writer lacks. Such
	// a file can be written again with other values under an equal footer.
	tagOrigin = "lakearchive.origin"
	// tagColumns holds the digest of the source's shape.
	tagColumns = "lakearchive.columns"
	// tagRewritten is set on a copy that differs from its source in the names or
	// types of its columns, and holds the digest of those.
	tagRewritten = "lakearchive.rewritten"
)

func (f File) origin() string {
	if f.Hash != "" {
		return ""
	}
	return digest(f.Name, string(f.Version))
}

// folder is where the file's copy lies, relative to the table.
func (f File) folder() string { return path.Join(SideColumn+"="+f.Side, string(f.Partition)) }

// copyName is the same in every attempt at one version, so a rerun finds the
// copies that are made already.
func copyName(f File, version int64, rewritten string) string {
	return fmt.Sprintf("%s/part-%010d-%s.parquet", f.folder(), version, digest(f.Name, f.Fingerprint, f.Hash, f.origin(), rewritten))
}

var copyPattern = regexp.MustCompile(`^` + SideColumn + `=[a-z]+/(?:[^/]+=[^/]*/)*part-(\d{10,18})-[0-9a-f]{16}\.parquet$`)

// addedIn returns the version in the name of a copy. Only such files are ever deleted.
func addedIn(name string) (version int64, isCopy bool) {
	match := copyPattern.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	version, err := strconv.ParseInt(match[1], 10, 64)
	return version, err == nil
}

// IsForeign reports whether another program has left a file in the table's folder. No run deletes such a file.
func (s Settings) IsForeign(name string) bool {
	name = strings.TrimPrefix(name, s.Folder()+"/")
	return !copyPattern.MatchString(name) && !strings.HasPrefix(name, deltalog.Folder+"/")
}

// nameOf returns the file that a path in the log means, relative to the table, or
// "" if it is not one of our copies.
func nameOf(uri string) string {
	name, err := deltalog.DecodePath(uri)
	if err != nil || !copyPattern.MatchString(name) {
		return ""
	}
	return name
}

func digest(parts ...string) string {
	return fmt.Sprintf("%016x", xxh3.HashString(strings.Join(parts, "\x00")))
}

func unlessStopped(err error) error {
	if errors.Is(err, ErrStopped) {
		return nil
	}
	return err
}
