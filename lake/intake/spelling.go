package intake

import (
	"context"
	"fmt"
	"maps"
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

// spellings tells which of a dataset's folders are one partition.
type spellings struct {
	answers  Lookalikes
	textKeys map[string]bool
	// hasSame says that some answer is [Same].
	hasSame bool
}

func newSpellings(files []entity.File, answers Lookalikes) spellings {
	s := spellings{answers: answers, textKeys: textKeysOf(files)}
	for key, answer := range answers {
		s.textKeys[key], s.hasSame = s.textKeys[key] || answer == Different, s.hasSame || answer == Same
	}
	return s
}

// seen is the same for the folders that readers take for one partition.
func (s spellings) seen(p partition.Path) partition.Path { return asReadersSee(p, s.textKeys) }

// meant is the same for those, and for the ones that the user has called the [Same].
func (s spellings) meant(p partition.Path) partition.Path {
	if !s.hasSame {
		return s.seen(p)
	}
	fields := s.seen(p).Fields()
	for i, f := range rule.Canonical(p).Fields() {
		if s.answers[f.Key] == Same {
			fields[i] = f
		}
	}
	return partition.Of(fields...)
}

// storedAs returns the spelling in which a partition's new files are stored. That is the partition's own
// if it has stored files, and otherwise each value that is the [Same] as others gets its [values.kept] one.
func (s spellings) storedAs(files []entity.File, isNew func(entity.File) bool) func(partition.Path) partition.Path {
	stored := map[partition.Path]partition.Path{}
	for _, f := range files {
		if isNew(f) || isKnownEmpty(f) {
			continue
		}
		meant := s.meant(f.Partition)
		if other, found := stored[meant]; !found || spellingLength(f.Partition) < spellingLength(other) {
			stored[meant] = f.Partition
		}
	}
	kept := s.valuesOf(files, isNew).kept(s.answers.Keys(Same))
	return func(p partition.Path) partition.Path {
		if own, found := stored[s.meant(p)]; found {
			return own
		}
		folders := strings.Split(string(p), "/")
		for i, f := range p.Fields() {
			if folder, found := kept[rule.CanonicalField(f)]; found {
				folders[i] = string(folder)
			}
		}
		return partition.Path(strings.Join(folders, "/"))
	}
}

// findUnjudged names the files that a first split counts as new, since their partition is stored in two
// spellings, or in one that is not kept. Nothing shows which of two was written later.
func (p *Plan) findUnjudged() map[string]bool {
	if !p.spelled.hasSame || !p.isFirstSplit() {
		return nil
	}
	files := slices.DeleteFunc(slices.Clone(p.snapshot.Files), func(f entity.File) bool { return p.isNew(f) || isKnownEmpty(f) })
	storedAs := p.spelled.storedAs(files, func(entity.File) bool { return true })
	respelled, names := map[partition.Path]bool{}, map[string]bool{}
	for _, f := range files {
		if p.spelled.seen(storedAs(f.Partition)) != p.spelled.seen(f.Partition) {
			respelled[p.spelled.meant(f.Partition)] = true
		}
	}
	for _, f := range p.snapshot.Files {
		if f.Side == entity.Live && respelled[p.spelled.meant(f.Partition)] {
			names[f.Name] = true
		}
	}
	return names
}

// findRespelled returns, by name, the new files that are to be taken in under another spelling
// of their partition. They are identified, and have that spelling as their Partition.
func (p *Plan) findRespelled(ctx context.Context, st lake.Reader) (map[string]entity.File, error) {
	if !p.spelled.hasSame || !slices.ContainsFunc(p.snapshot.Files, p.isNew) {
		return nil, nil
	}
	storedAs := p.spelled.storedAs(p.snapshot.Files, p.isNew)
	var files []entity.File
	for _, f := range p.Remaining() {
		if !p.isNew(f) {
			continue
		}
		if kept := storedAs(f.Partition); p.spelled.seen(kept) != p.spelled.seen(f.Partition) {
			f.Partition = kept
			files = append(files, f)
		}
	}
	if err := identify(ctx, st, files); err != nil {
		return nil, err
	}
	byName := map[string]entity.File{}
	for _, f := range files {
		byName[f.Name] = f
	}
	return byName, nil
}

// Respells reports whether [Plan.Stage] moves f to another spelling of its partition, unless it leaves.
func (p *Plan) Respells(f entity.File) bool {
	_, found := p.respelled[f.Name]
	return found
}

// AsTakenIn returns f with the Partition in which its rows are to be stored.
func (p *Plan) AsTakenIn(f entity.File) entity.File {
	if respelled, found := p.respelled[f.Name]; found {
		return respelled
	}
	return f
}

// moving returns the files that are taken in under another spelling, in order.
func (p *Plan) moving() (files []entity.File) {
	for _, name := range slices.Sorted(maps.Keys(p.respelled)) {
		if !p.leaving[name] {
			files = append(files, p.respelled[name])
		}
	}
	return files
}

// namesake returns the one of files that has the name of f under another spelling of its partition, or nil.
// Had the producer kept one spelling, the later of the two would have overwritten the other.
func (f *file) namesake(files []*file) *file {
	if !f.in.respelled {
		return nil
	}
	for _, other := range files {
		if other.seen != f.seen && other.Rows > 0 && path.Base(other.Name) == path.Base(f.Name) {
			return other
		}
	}
	return nil
}

// writtenTwice returns two files in different spellings of a partition, of which the later may be meant
// to replace the other, or nil. The producer could not do that itself, and their rows need not show it.
func (j judge) writtenTwice(g *group) (one, other *file) {
	if !g.respelled {
		return nil, nil
	}
	written := slices.DeleteFunc(slices.Concat(g.new, g.stored), func(f *file) bool {
		return f.Rows == 0 || !f.isNew && !j.snapshot.WrittenAgain(f.File)
	})
	for _, f := range written {
		if j.newNamesAdd() {
			// Under Add, equal names are a sign only together with equal rows.
			if namesake := f.namesake(written); namesake != nil && (j.answers.Rewritten != Add || f.alsoNew > chanceFactor*g.twice) {
				return f, namesake
			}
		} else if f.seen != written[0].seen {
			return written[0], f
		}
	}
	return nil, nil
}

// checkOneSpellingWritten refuses the partitions that [judge.writtenTwice] finds.
func (j judge) checkOneSpellingWritten(groups []*group) error {
	doubtful := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { one, _ := j.writtenTwice(g); return one == nil })
	if len(doubtful) == 0 {
		return nil
	}
	one, other := j.writtenTwice(doubtful[0])
	var more string
	if len(doubtful) > 1 {
		more = fmt.Sprintf(" (%d more partitions have such files)", len(doubtful)-1)
	}
	ifBothCount := fmt.Sprintf("run %s with --rewritten %s%s", j.command(), Add, j.otherNewFiles(newNamesIn(doubtful...)))
	switch {
	case j.answers.Rewritten.EmptiesFolders():
		ifBothCount = "first have the job write them all under one spelling"
	case j.answers.Rewritten != "":
		ifBothCount = "give one of them another name"
	}
	return lake.Mark(fmt.Errorf("%s and %s were written to one partition in two spellings%s, and taking both in could store rows twice; "+
		"take away the files whose rows the job has since written again, and accept the loss if the next run reports one; if each holds rows of its own, %s",
		one.Name, other.Name, more, ifBothCount), ErrRepeats)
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
