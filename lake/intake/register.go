package intake

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

const (
	// registerFolder lies in the entity's home. It holds one file, named after the
	// run that last added to it, with a line of JSON for each takenFile.
	registerFolder = "taken"
	// maxTaken is a new file every minute for four years.
	maxTaken = 2_000_000
)

// register remembers the files that were taken from the producer's place.
type register struct {
	taken  []takenFile // ordered by byPlace
	stored []lake.Entry
}

// takenFile holds only hashes of the partition and the file's name, since those
// may hold values that are erased later.
type takenFile struct {
	Partition   hash   `json:"partition"`
	Name        hash   `json:"name"`
	Fingerprint string `json:"fingerprint"`
	Rows        int64  `json:"rows"`
	// Bytes is the hash of the whole file. See [Plan.RememberBytes].
	Bytes string `json:"bytes,omitempty"`
	// Erased marks a line that stands for no file, but for an erasure in the partition.
	Erased bool `json:"erased,omitempty"`
	// Values holds a hash of each of that partition's values as it was spelled, since a key may turn out to hold codes.
	Values string `json:"values,omitempty"`
	// LiveRenewed says that, since that erasure, the user has let the producer replace all live rows there.
	LiveRenewed bool `json:"live_renewed,omitempty"`
}

type hash uint64

func (h hash) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(h), 16), nil }

func (h *hash) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*h = hash(n)
	return err
}

func hashOf(text string) hash { return hash(xxh3.HashString(text)) }

func describe(f entity.File) takenFile {
	return takenFile{Partition: hashOf(string(f.Partition)), Name: hashOf(path.Base(f.Name)), Fingerprint: f.Fingerprint, Rows: f.Rows}
}

// erasureIn has the same Partition for all spellings of a partition.
func erasureIn(p partition.Path) takenFile {
	var values []string
	for _, f := range p.Fields() {
		values = append(values, valueMark(f))
	}
	line := takenFile{Partition: hashOf(string(rule.Canonical(p))), Erased: true, Values: strings.Join(values, "/")}
	if line.Values != "" {
		line.Name = hashOf(line.Values)
	}
	return line
}

// spellsOtherwise reports whether the line of an erasure shows that its partition did not have exactly this value.
func (line takenFile) spellsOtherwise(f partition.Field) bool {
	return line.Values != "" && !slices.Contains(strings.Split(line.Values, "/"), valueMark(f))
}

func valueMark(f partition.Field) string {
	return strconv.FormatUint(uint64(hashOf(string(partition.Of(f)))), 16)
}

func byPlace(a, b takenFile) int {
	return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Name, b.Name))
}

func readRegister(ctx context.Context, st lake.Reader, l entity.Layout) (*register, error) {
	entries, _, err := st.Children(ctx, path.Join(l.Home(), registerFolder))
	if err != nil {
		return nil, err
	}
	reg := &register{stored: slices.DeleteFunc(entries, func(e lake.Entry) bool { return !registerName.MatchString(e.Name) })}
	// A commit that is being applied has two, and each may name files that are stored.
	for _, e := range reg.stored {
		if err := reg.read(ctx, st, e); err != nil {
			return nil, err
		}
	}
	reg.keepLatest()
	return reg, nil
}

func (reg *register) read(ctx context.Context, st lake.Reader, e lake.Entry) error {
	body, _, err := st.Get(ctx, e.Name, e.Version, lake.Range{})
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		var f takenFile
		if err := json.Unmarshal(lines.Bytes(), &f); err != nil || len(reg.taken) > 2*maxTaken {
			return cmp.Or(lines.Err(), damaged(e))
		}
		reg.taken = append(reg.taken, f)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return damaged(e)
	}
	return lines.Err()
}

func damaged(e lake.Entry) error {
	return lake.Mark(fmt.Errorf("%s is damaged, and it names the files that were taken in; put back a good copy", e.Name), lake.ErrDamaged)
}

// keepLatest orders the files, and keeps the last that was added under each name.
func (reg *register) keepLatest() {
	slices.Reverse(reg.taken)
	slices.SortStableFunc(reg.taken, byPlace)
	reg.taken = slices.CompactFunc(reg.taken, func(a, b takenFile) bool { return byPlace(a, b) == 0 })
}

// erasures returns the lines that say that rows or values have been erased in a partition,
// in any spelling but that of another code. Those of earlier builds do not tell codes apart.
func (reg *register) erasures(p partition.Path, codes []string) (lines []takenFile) {
	for _, spelling := range slices.Compact([]partition.Path{rule.Canonical(p), formerSpelling(p)}) {
		for _, line := range reg.in(spelling) {
			isOtherCode := func(f partition.Field) bool {
				return slices.Contains(codes, f.Key) && line.spellsOtherwise(f)
			}
			if line.Erased && !slices.ContainsFunc(p.Fields(), isOtherCode) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// in returns the files that were taken from a partition.
func (reg *register) in(p partition.Path) []takenFile {
	key := hashOf(string(p))
	from := sort.Search(len(reg.taken), func(i int) bool { return reg.taken[i].Partition >= key })
	to := sort.Search(len(reg.taken), func(i int) bool { return reg.taken[i].Partition > key })
	return reg.taken[from:to]
}

// earlier returns the file that was last taken under the name of f, from one of the
// spellings of its partition.
func (reg *register) earlier(f entity.File, spellings []partition.Path) (takenFile, bool) {
	for _, p := range spellings {
		sought := takenFile{Partition: hashOf(string(p)), Name: hashOf(path.Base(f.Name))}
		if at, found := slices.BinarySearchFunc(reg.taken, sought, byPlace); found {
			return reg.taken[at], true
		}
	}
	return takenFile{}, false
}

// stageWith has the commit store a register that has forgotten the files of some
// partitions and some erasures, and then taken some lines.
func (reg *register) stageWith(ctx context.Context, r *entity.Run, filesIn []partition.Path, erasures, added []takenFile) error {
	emptied, forgotten := map[hash]bool{}, map[takenFile]bool{}
	for _, p := range filesIn {
		emptied[hashOf(string(p))] = true
	}
	for _, line := range erasures {
		forgotten[line] = true
	}
	next := register{taken: slices.DeleteFunc(slices.Clone(reg.taken), func(f takenFile) bool {
		return forgotten[f] || !f.Erased && emptied[f.Partition]
	})}
	next.taken = append(next.taken, added...)
	next.keepLatest()
	if len(next.taken) > maxTaken {
		return fmt.Errorf("%s has taken in over %d files, which is the limit; have its producer write to %s",
			r.Snapshot.Name, maxTaken, r.Snapshot.Layout.Folder(entity.Live))
	}
	for _, e := range reg.stored {
		r.Discard(e)
	}
	return r.StageAuxiliary(ctx, path.Join(registerFolder, r.ID+".jsonl"), func(w io.Writer) error {
		lines := json.NewEncoder(w)
		for i := range next.taken {
			if err := lines.Encode(&next.taken[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

var registerName = regexp.MustCompile(`/\d{8}T\d{6}-\d{6,}-[0-9a-f]{4}\.jsonl$`)
