package split

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
)

const (
	// maxFooterMemory bounds the footers that are kept for the row filter, which
	// reads the others again.
	maxFooterMemory = 16 << 20
	// maxCompanies bounds the names that are collected for a message.
	maxCompanies = 1000
)

// source is a file with its rows counted by side.
type source struct {
	file   entity.File
	tally  rule.Tally
	pieces []piece
	opened *columnar.File // nil if it is not worth its memory
	// bundleKey is not 0 for a tiny file that may be joined with its like.
	bundleKey uint64
	// nested is set for a file that another program wrote, has nested columns and is to be rewritten.
	nested bool
}

// open returns the file for the task that rewrites it. A file of one piece has only
// that task, so its footer is given up then, which leaves the memory to the commit.
func (src *source) open(ctx context.Context, st lake.Reader) (*columnar.File, error) {
	opened := src.opened
	if opened == nil {
		return src.file.Open(ctx, st)
	}
	if len(src.pieces) == 1 {
		src.opened = nil
	}
	return opened, nil
}

// piece is some row groups of a source, which are filtered as one task.
type piece struct {
	groups columnar.GroupRange
	bytes  int64
	tally  rule.Tally
}

// survey reads files under one rule.
type survey struct {
	st   lake.Reader
	rule rule.Rule

	mu           sync.Mutex
	footerMemory int64
	// lacking counts, by column of the rule, the files that do not have it.
	lacking map[string]int
	// unseen holds, by key, the companies of a new or changed rule that no
	// row has shown yet: a misspelt one would quietly get the general cutoff.
	unseen    map[string]string
	companies map[string]bool
}

// newSurvey takes the rule as the user gave it, and as it was completed.
func newSurvey(st lake.Reader, given, wanted rule.Rule, stored *rule.Rule) *survey {
	s := &survey{st: st, rule: wanted, lacking: map[string]int{}, unseen: map[string]string{}, companies: map[string]bool{}}
	if !wanted.Equal(stored) {
		for company := range given.CompanyBefore {
			s.unseen[rule.CompanyKey(company)] = company
		}
	}
	return s
}

func (s *survey) read(ctx context.Context, files []entity.File) ([]source, error) {
	sources := make([]source, len(files))
	// Only the rule's columns are read, which are a small part of a file.
	bytes := func(i int) int64 { return min(files[i].Size/8, 4<<20) }
	err := work.Tasks(ctx, len(files), bytes, func(ctx context.Context, i int) (err error) {
		sources[i], err = s.readFile(ctx, files[i])
		return err
	})
	return sources, err
}

func (s *survey) readFile(ctx context.Context, f entity.File) (source, error) {
	opened, err := f.Open(ctx, s.st)
	if err != nil {
		return source{}, err
	}
	// Even if it moves whole today, it is refused while its producer can still replace it.
	if err := opened.CheckRewritable(); err != nil {
		return source{}, err
	}
	router, err := s.rule.Bind(opened.Schema)
	if err != nil {
		return source{}, fmt.Errorf("read %s: %w", f.Name, err)
	}
	src := source{file: f.Identified(opened)}
	for _, groups := range opened.Pieces() {
		p := piece{groups: groups}
		for group := groups.From; group < groups.To; group++ {
			tally, err := router.Tally(ctx, opened, group)
			if err != nil {
				return source{}, err
			}
			p.tally.Add(tally)
			p.bytes += opened.Groups[group].Bytes
		}
		src.tally.Add(p.tally)
		src.pieces = append(src.pieces, p)
	}
	s.noteColumns(opened.Schema)
	if _, whole := wholeSide(f, src.tally); !whole {
		src.nested = f.Hash == "" && !opened.Schema.Flat()
		if s.roomFor(opened) {
			src.opened = opened
		}
		if src.file.Tiny() {
			if src.bundleKey, err = opened.BundleKey(ctx); err != nil {
				return source{}, err
			}
		}
	}
	return src, s.lookForCompanies(ctx, opened)
}

func (s *survey) roomFor(f *columnar.File) bool {
	// Rough costs: a parsed column or chunk, and a small file that is held whole.
	const columnBytes, heldBytes = 512, 64 << 10
	cost := int64((len(f.Groups)+1)*len(f.Schema.Columns))*columnBytes + min(f.Entry.Size, heldBytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.footerMemory += cost
	return s.footerMemory <= maxFooterMemory
}

func (s *survey) noteColumns(schema *columnar.Schema) {
	has := func(name string) bool { _, ok := rule.FindColumn(schema, name); return ok }
	names := rule.DateNames(s.rule.Column, has)
	if !slices.ContainsFunc(names, has) {
		names = []string{s.rule.Column}
	}
	for _, g := range s.rule.Where {
		names = append(names, g.Column)
	}
	names = slices.DeleteFunc(names, has)
	if _, ok := rule.CompanyIndex(schema); !ok && len(s.rule.CompanyBefore) > 0 {
		names = append(names, rule.CompanyColumn)
	}
	slices.Sort(names)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Compact(names) {
		s.lacking[name]++
	}
}

// lookForCompanies reads a file's companies for as long as any is unseen.
func (s *survey) lookForCompanies(ctx context.Context, f *columnar.File) error {
	column, ok := rule.CompanyIndex(f.Schema)
	for group := 0; ok && group < len(f.Groups) && len(s.unseenCompanies()) > 0; group++ {
		if err := scan.EachValue(ctx, f, group, column, s.sawCompany); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) sawCompany(value []byte) {
	name := string(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unseen, rule.CompanyKey(name))
	if len(s.companies) < maxCompanies {
		s.companies[name] = true
	}
}

func (s *survey) unseenCompanies() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Values(s.unseen))
}

func (s *survey) companyList() string {
	return strings.Join(slices.Sorted(maps.Keys(s.companies)), ", ")
}
