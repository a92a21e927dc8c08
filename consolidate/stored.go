package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
)

// storedEntity is what a merge knows of the entity before it reads any row.
type storedEntity struct {
	*rewrite.Job
	stored []*rewrite.File
	// unmatched holds the stored files whose rows have another key than the
	// definition's. Only a rebuild gets past them.
	unmatched []*rewrite.File
	// misfits names the columns whose old values a rebuild or a restore cannot compare with new ones.
	misfits []string
	// rule is the stored rule under the table's column names, or nil.
	rule *rule.Rule
	// rebuilt holds, as they were before this run, the companies whose stored rows
	// may be of two histories of the source.
	rebuilt map[string]companyRecord
	// putBack holds the rows of adopted files that are from before such a rebuild, and
	// may stay because they are older than the delete window.
	putBack rowSet
	// exported is as it was before this run.
	exported map[string]exportedSoFar
	// datedBy is the rule's date column or else the Posting Date. It is empty if there is neither.
	datedBy    string
	window     Window
	ages       ageReader
	tombstones *keyindex.Tombstones
	destroyed  *keyindex.Destroyed
	// lookalikes and missing are as in [Common].
	lookalikes, missing Answers
	// distinct is as it was before this run.
	distinct []entity.CompanyPair
	// retention and allowsDestroyed, which is [Options.AllowDestroyed], are set for a merge of deltas.
	retention       entity.Retention
	allowsDestroyed bool
	// onlySetsAside leaves the rule, the sides and every file that loses no row as they are.
	onlySetsAside bool
}

// openEntity reads the definition, the index and what it must of the footers.
// The table also takes in the columns of more, files that are not stored.
func openEntity(ctx context.Context, j *rewrite.Job, m memory, rebuilding bool, hints *readHints, more ...*rewrite.File) (*storedEntity, error) {
	e := &storedEntity{Job: j, window: m.Window, rebuilt: m.rebuiltSince(j.Snapshot.State), exported: m.exportedSoFar()}
	err := work.Together(func() error {
		table, err := rewrite.ReadTable(ctx, j.Store, j.Snapshot.Name)
		if err == nil && hints.soleCompany != nil {
			table.AcrossCompanyChange(*hints.soleCompany)
		}
		if err == nil {
			err = j.Use(ctx, table)
		}
		if err == nil {
			e.stored, err = j.Files(ctx, func(entity.File) bool { return true })
		}
		return err
	}, func() error { return e.openGoneKeys(ctx) })
	if err != nil {
		return nil, err
	}
	if e.distinct, err = j.Snapshot.DistinctCompanies(); err != nil {
		return nil, err
	}
	var adopted []*rewrite.File
	for _, f := range rewrite.Where(slices.Concat(e.stored, more), hasRows) {
		switch err := j.CheckKey(f); {
		case err == nil && !hints.ignoreStored:
			adopted = append(adopted, f)
		case err == nil:
		case f.Incoming:
			return nil, &otherKeyError{err}
		case rebuilding:
			e.unmatched = append(e.unmatched, f)
		default:
			return nil, fmt.Errorf("%w; if the export's company setting was changed, %s", err, rebuildAdvice)
		}
	}
	if err := j.Adopt(ctx, adopted); err != nil {
		return nil, err
	}
	for name := range hints.widen {
		j.Table.Widen(name)
	}
	if rebuilding || len(more) > 0 {
		if err := e.noteMisfits(ctx, adopted); err != nil {
			return nil, err
		}
	}
	e.rule = e.renamedRule()
	e.datedBy = e.dateColumn(cmp.Or(hints.dateColumn, "Posting Date"))
	e.ages, err = newAgeReader(j.Table, m, e.datedBy)
	return e, err
}

// openGoneKeys opens the tombstones and the destroyed keys, and refuses to go on
// without any of their files.
func (e *storedEntity) openGoneKeys(ctx context.Context) (err error) {
	s := e.Snapshot
	if e.tombstones, err = keyindex.OpenTombstones(ctx, e.Store, s.Layout.Tombstones()); err != nil {
		return err
	}
	e.destroyed = &keyindex.Destroyed{}
	if len(s.AuxiliaryIn(s.Layout.Destroyed())) > 0 {
		if e.destroyed, err = keyindex.OpenDestroyed(ctx, e.Store, s.Layout.Destroyed()); err != nil {
			return err
		}
	}
	return errors.Join(s.CheckAuxiliary(s.Layout.Tombstones(), e.tombstones.Files()), s.CheckAuxiliary(s.Layout.Destroyed(), e.destroyed.Files()))
}

func (e *storedEntity) hasGoneKeys() bool {
	return !e.tombstones.Empty() || len(e.destroyed.Files()) > 0
}

// otherKeyError reports removed rows from before the export gained or lost $Company.
type otherKeyError struct{ error }

func hasRows(f *rewrite.File) bool { return f.Rows > 0 }

func (e *storedEntity) noteMisfits(ctx context.Context, files []*rewrite.File) error {
	names, err := e.Misfits(ctx, files)
	e.misfits = append(e.misfits, names...)
	if e.Run != nil && e.isKeyRetyped() {
		e.Run.RecordRetypedKey()
	}
	return err
}

func (e *storedEntity) isMisfit(column string) bool { return slices.Contains(e.misfits, column) }

func (e *storedEntity) isKeyRetyped() bool {
	return slices.ContainsFunc(e.Table.Definition.PrimaryKey(), e.isMisfit)
}

// primaryKey returns the marked primary key, or none if old rows cannot be compared by it.
func (e *storedEntity) primaryKey() []string {
	if e.isKeyRetyped() {
		return nil
	}
	return e.Table.Definition.PrimaryKey()
}

// dateColumn returns the rule's date column or, if there is no rule yet, the one
// that the user means by typed. It is empty if there is neither.
func (e *storedEntity) dateColumn(typed string) string {
	if e.rule != nil {
		return e.rule.Column
	}
	a, _ := e.Table.Definition.Find(typed) // the split reports a wrong name
	return a.Name
}

// renamedRule returns the stored rule with the table's names for its columns.
func (e *storedEntity) renamedRule() *rule.Rule {
	if e.Snapshot.State.Rule == nil {
		return nil
	}
	renamed, renames := *e.Snapshot.State.Rule, e.Renames(e.stored)
	rename := func(name *string) {
		if now, ok := renames[*name]; ok {
			*name = now
		} else if place := e.Table.Match([]string{*name})[0]; place >= 0 {
			*name = e.Table.Columns[place].Name
		}
	}
	rename(&renamed.Column)
	renamed.Where = slices.Clone(renamed.Where)
	for i := range renamed.Where {
		rename(&renamed.Where[i].Column)
	}
	return &renamed
}

// checkRuleColumns refuses new rows that the rule cannot judge, because one of its
// columns has left the export. They would all stay live.
func (e *storedEntity) checkRuleColumns(headers []*header) error {
	if e.rule == nil {
		return nil
	}
	names := []string{e.rule.Column}
	for _, g := range e.rule.Where {
		names = append(names, g.Column)
	}
	if len(e.rule.CompanyBefore) > 0 {
		names = append(names, rule.CompanyColumn)
	}
	for _, name := range names {
		place, known := e.Table.Index(name)
		lacks := func(h *header) bool { _, has := h.fieldOf[place]; return !known || !has }
		if (!known || e.Table.Columns[place].Format == "") && slices.ContainsFunc(headers, lacks) {
			return fmt.Errorf("the rule %s needs column %s, which %s and the deltas no longer have; "+
				"export that field again, or give the entity another rule with split", e.rule, name, manifest.DefinitionName(e.Snapshot.Name))
		}
	}
	return nil
}

// checkStored refuses stored values that the definition's types cannot hold.
func (e *storedEntity) checkStored(ctx context.Context) error {
	if e.onlySetsAside {
		return nil
	}
	err := e.CheckValues(ctx, e.stored)
	if _, misfit := errors.AsType[*rewrite.MisfitError](err); misfit {
		return fmt.Errorf("%w, which %s now asks for; if its type was changed, %s, with --since TIME if it has been rebuilt before", err, manifest.DefinitionName(e.Snapshot.Name), rebuildAdvice)
	}
	return err
}

// keepValues gives the stored values that do not convert a column of their own.
func (e *storedEntity) keepValues(ctx context.Context, files []*rewrite.File, r *Result) error {
	beside, err := e.KeepValues(ctx, files)
	if len(beside) > 0 {
		r.note("some rows have values that their column's new type cannot hold; they are kept as text in %s", strings.Join(beside, ", "))
	}
	return err
}

// sources numbers the files of a merge: the stored ones, and then the incoming.
type sources struct {
	all     []*rewrite.File
	numbers map[*rewrite.File]uint32
	// early holds the incoming rows that a search for twins is to treat as stored ones,
	// and names the companies that it has met.
	early rowSet
	names *companyNames
}

func newSources(stored, incoming []*rewrite.File) sources {
	s := sources{all: slices.Concat(stored, incoming), numbers: map[*rewrite.File]uint32{}, early: rowSet{}, names: &companyNames{byTag: map[uint64]company{}}}
	for i, f := range s.all {
		s.numbers[f] = uint32(i)
	}
	return s
}

// place is where a row lies among the sources.
type place struct{ source, row uint32 }

func (s sources) at(p place) *rewrite.File { return s.all[p.source] }

func (s sources) set(p place, a rewrite.Action) { s.at(p).SetAction(p.row, a) }
