package intake

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/table"
)

// Writers spell one partition in several ways. Readers take a%20b and "a b" for the
// same, and month=4 and month=04, so a file in either may repeat rows of the other.

// asReadersSee gives all spellings of a partition one. The values of textKeys are not
// read as numbers.
func asReadersSee(p partition.Path, textKeys map[string]bool) partition.Path {
	fields := p.Fields()
	for i, f := range fields {
		if n, err := strconv.ParseInt(f.Value, 10, 64); err == nil && !textKeys[f.Key] {
			fields[i].Value = strconv.FormatInt(n, 10)
		}
	}
	return partition.Of(fields...)
}

// formerSpelling is what earlier builds remembered an erasure by, in place of [rule.Canonical].
func formerSpelling(p partition.Path) partition.Path { return asReadersSee(p, nil) }

// codesPrefix and a key name an empty file in the dataset's folder, by which the user says that the key holds codes.
const codesPrefix = "_lakearchive_codes_"

func codesFile(l entity.Layout, key string) string {
	return path.Join(l.Root(), codesPrefix+url.PathEscape(key))
}

// CheckFirstSplit refuses to split a dataset for the first time while it has a partition in two spellings.
func (p *Plan) CheckFirstSplit(ctx context.Context, st lake.Reader) error {
	if p.snapshot.State.Rule != nil {
		return nil
	}
	return p.checkNoneRespelled(ctx, st, func(entity.File) bool { return true })
}

// checkNoneRespelled refuses a new partition that has the canonical form of another, such as year=2023.0 beside
// year=2023. Only the user knows whether the job has changed its spelling, or they are two codes. Rows cannot tell:
// a rewrite may change them all, and two codes may share them. No [Choice] answers this, since that holds for all new files.
func (p *Plan) checkNoneRespelled(ctx context.Context, st lake.Reader, isNew func(entity.File) bool) error {
	if p.exported || !slices.ContainsFunc(p.snapshot.Files, isNew) {
		return nil
	}
	l, files := p.snapshot.Layout, p.snapshot.Files
	// Each step makes requests only if the cheaper one before has found something.
	if len(findRespelled(p.spellings(files, isNew), func(string) bool { return false })) == 0 {
		return nil
	}
	beside, _, err := st.Children(ctx, l.Root())
	if err != nil {
		return err
	}
	holdsCodes := func(key string) bool {
		return slices.ContainsFunc(beside, func(e lake.Entry) bool { return e.Name == codesFile(l, key) })
	}
	if len(findRespelled(p.spellings(files, isNew), holdsCodes)) == 0 {
		return nil
	}
	files = slices.Clone(files)
	if err := identify(ctx, st, files); err != nil {
		return err
	}
	found := findRespelled(p.spellings(files, isNew), holdsCodes)
	if len(found) == 0 {
		return nil
	}
	from, to := found[0].from, found[0].to
	var key string
	for i, f := range from.values.Fields() {
		if f != to.values.Fields()[i] {
			key = f.Key
		}
	}
	folder := path.Dir(from.file.Name)
	target := strings.TrimSuffix(folder, string(from.file.Partition)) + string(to.file.Partition)
	var also string
	if len(found) > 1 {
		also = fmt.Sprintf("do the same for all %d such folders, ", len(found))
	}
	if len(p.snapshot.State.Files) > 0 && slices.ContainsFunc(found, func(r respelling) bool { return !p.snapshot.Unknown(*r.from.file) }) {
		also += "leave a Parquet file without rows under each name that goes, since it would count as lost, "
	}
	return lake.Mark(fmt.Errorf("the new partition %s may be %s in another spelling%s; if so, take away any new file that the job has since written again, "+
		"move the files of %s to %s, overwriting only earlier versions of them, %sand have the job keep one spelling; "+
		"if they are two codes, create the empty file %s, which lets every spelling of %s be a partition of its own",
		from.file.Partition, to.file.Partition, mayDouble, folder, target, also, codesFile(l, key), key), ErrRepeats)
}

// spelling is a partition as readers see it, with one of its files.
type spelling struct {
	values partition.Path
	file   *entity.File
	stored bool
}

// spellings returns the partitions that may have rows after the run: the stored ones, and then the new ones from the shortest on.
func (p *Plan) spellings(files []entity.File, isNew func(entity.File) bool) []spelling {
	textKeys := textKeysOf(files)
	hasNew, hasNewRows := map[partition.Path]bool{}, map[partition.Path]bool{}
	var stored, fresh []spelling
	for i, f := range files {
		s := spelling{values: asReadersSee(f.Partition, textKeys), file: &files[i], stored: !isNew(f)}
		hasNew[s.values] = hasNew[s.values] || !s.stored
		switch {
		case isKnownEmpty(f):
		case s.stored:
			stored = append(stored, s)
		default:
			fresh, hasNewRows[s.values] = append(fresh, s), true
		}
	}
	slices.SortStableFunc(fresh, func(a, b spelling) int { return cmp.Compare(len(a.values), len(b.values)) })
	var all []spelling
	seen := map[partition.Path]bool{}
	for _, s := range slices.Concat(stored, fresh) {
		emptied := p.answers.Rewritten == Replace && hasNew[s.values] && !hasNewRows[s.values]
		if !emptied && !seen[s.values] {
			all, seen[s.values] = append(all, s), true
		}
	}
	return all
}

// respelling is a new partition, and the one that it may stand for.
type respelling struct{ from, to spelling }

// findRespelled returns the new partitions that look like an earlier one of all.
func findRespelled(all []spelling, holdsCodes func(key string) bool) (found []respelling) {
	first := map[partition.Path]spelling{}
	for _, s := range all {
		fields := rule.Canonical(s.values).Fields()
		for i, f := range s.values.Fields() {
			if holdsCodes(f.Key) {
				fields[i] = f
			}
		}
		look := partition.Of(fields...)
		if earlier, seen := first[look]; !seen {
			first[look] = s
		} else if !s.stored {
			found = append(found, respelling{from: s, to: earlier})
		}
	}
	return found
}

// textKeysOf returns the keys that have a value which the Delta table reads as no number. Their
// values are codes, among which 01 is not 1.
func textKeysOf(files []entity.File) map[string]bool {
	keys := map[string]bool{}
	var last partition.Path
	for _, file := range files {
		if file.Partition == last {
			continue
		}
		last = file.Partition
		for _, f := range last.Fields() {
			if f.Value != "" && !table.IsNumber(f.Key, f.Value) {
				keys[f.Key] = true
			}
		}
	}
	return keys
}
