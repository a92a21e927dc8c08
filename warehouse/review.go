package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// review is what a user should know before an action starts.
type review struct {
	plan *plan
	// refusals stop the action. An estimate only reports them.
	refusals []error
	notes    []string
}

func (r *review) refuse(format string, args ...any) {
	r.refusals = append(r.refusals, fmt.Errorf(format, args...))
}

func (r *review) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// review only reads. What retiring rows means for the rest of the database is
// told for an estimate, whose action is empty, and on a rule's first run.
func (p *plan) review(ctx context.Context, action Action) (*review, error) {
	r := &review{plan: p}
	for _, l := range p.family.links {
		if child := p.family.members[l.child]; !child.HasIndexOn(l.Columns) {
			r.note("%s has no index on %s, so every batch reads all of it; add one", child.Name, strings.Join(l.Columns, ", "))
		}
	}
	if action == ActionRestore {
		if p.rule.Mode == ModeMark {
			return r, nil
		}
		r.refuseTriggers("insert", func(g conn.Trigger) bool { return g.OnInsert })
		return r, r.checkSubscribers(ctx)
	}
	if err := r.refuseArchives(ctx); err != nil {
		return nil, err
	}
	if p.rule.marks() {
		refusals, err := p.marks.refusals(ctx)
		if err != nil {
			return nil, err
		}
		r.refusals = append(r.refusals, refusals...)
	}
	r.checkColumns()
	if p.rule.Mode == ModeMove {
		r.checkMove()
		if _, err := p.closedCondition(ctx); errors.Is(err, errCannotClose) {
			r.refusals = append(r.refusals, err)
		} else if err != nil {
			return nil, err
		}
	}
	if !p.rule.removes() {
		return r, nil
	}
	r.refuseSharedRows()
	r.refuseTriggers("delete", func(g conn.Trigger) bool { return g.OnDelete })
	if p.cutoff.After(p.today()) {
		r.refuse("the cutoff %s lies in the future, so today's rows would leave %s; correct it", p.cutoff.Format(time.DateOnly), p.family.root().Name)
	}
	told, err := p.books.History().HasRetiredRows(ctx, p.rule.Name)
	if err != nil || told && action != "" {
		return r, err
	}
	return r, r.tellConsequences(ctx)
}

// refuseArchives keeps a rule off our own archives, whose rows would leave their account and their views.
func (r *review) refuseArchives(ctx context.Context) error {
	record, err := r.plan.books.Objects().Read(ctx)
	if err != nil {
		return err
	}
	for member, t := range r.plan.family.members {
		way := "a rule cannot take them from there; restore them first, or delete them yourself and accept that with sql verify --accept-loss REASON"
		if member > 0 {
			way = "they cannot go along as children; restore them first, or drop its foreign key"
		}
		if o, _ := record.Find(t.Name); o.Name == t.Name && (o.Kind == books.KindPeriod || o.Kind == books.KindCopy) {
			r.refuse("%s holds retired rows of %s, and %s", t.Name, o.Origin, way)
		}
	}
	return nil
}

// refuseSharedRows refuses a partitioned child with a partition that is a child too, whose rows would be taken twice.
func (r *review) refuseSharedRows() {
	children := r.plan.family.members[1:]
	for _, whole := range list.Filter(children, func(t *conn.Table) bool { return t.Partitioned && !t.IsPartition }) {
		for _, part := range list.Filter(children, func(t *conn.Table) bool { return slices.Contains(whole.Relatives, t.Name) }) {
			r.refuse("both %s and its partition %s go along as children, so their rows would be taken twice; "+
				"drop the partition's own foreign key, or list only partitions under children", whole.Name, part.Name)
		}
	}
}

func (r *review) refuseTriggers(event string, fires func(conn.Trigger) bool) {
	for _, t := range r.plan.family.members {
		if firing := list.Filter(t.Triggers, fires); len(firing) > 0 && !r.plan.rule.AllowTriggers {
			r.refuse("%s runs %s on %s, which could remove or alter rows unseen; if it does neither, set allow_triggers: true",
				t.Name, strings.Join(list.Map(firing, func(g conn.Trigger) string { return g.Name }), " and "), event)
		}
	}
}

// checkColumns refuses the columns of which a copy would not be whole.
func (r *review) checkColumns() {
	if mode := r.plan.rule.Mode; mode == ModeMark || mode == ModeDelete {
		return
	}
	for _, t := range r.plan.family.members {
		for _, column := range t.Columns {
			if err := offload.CheckColumn(t.Name, column); err != nil && r.plan.rule.Mode == ModeOffload {
				r.refusals = append(r.refusals, err)
			}
			if column.PointsElsewhere {
				r.refuse("column %s of %s is of type %s, which refers to a large object outside the row, so a copy would lack its content; "+
					"keep the content in a bytea column, or a mere number in a bigint", column.Name, t.Name, column.Type)
			}
			if column.CallsFunction && !t.HasKey() {
				r.refuse("column %s of %s is computed by a function, so its rows can be moved only by a key; add one", column.Name, t.Name)
			}
		}
	}
}

func (r *review) checkMove() {
	p := r.plan
	for _, l := range p.family.others {
		parent := p.family.members[l.parent].Name
		if l.child == 0 {
			r.refuse("%s references itself through %s, and related rows may belong to different periods; use mode: archive", p.family.root().Name, l.Name)
		} else {
			r.refuse("%s references %s through %s; set children: true to move its rows along", l.From, parent, l.Name)
		}
	}
	for _, l := range list.Filter(p.family.links, func(l link) bool { return l.child == l.parent }) {
		r.refuse("%s references itself through %s, and related rows may belong to different periods; use mode: archive", l.From, l.Name)
	}
	if root := p.family.root(); p.rule.CloseLive && root.Partitioned && p.conn.Dialect.CheckBlocksWriters {
		r.refuse("%s is partitioned, and the constraint of close_live would stop loads by SWITCH; remove close_live", root.Name)
	}
}

// checkNewTables tells an estimate of the publications that would stop a run when it came to make its tables.
func (r *review) checkNewTables(ctx context.Context) error {
	p := r.plan
	var schemas []string
	if p.books.Format != books.Format {
		schemas = append(schemas, books.Schema)
	}
	if p.rule.Mode == ModeMove {
		schemas = append(schemas, list.Map(p.family.names(), func(name Name) string { return name.Schema })...)
	}
	for _, schema := range list.Distinct(schemas) {
		err := p.conn.Catalog.RefusePublished(ctx, schema)
		if errors.Is(err, conn.ErrPublished) {
			r.refusals = append(r.refusals, err)
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func passesOnDeletes(publication conn.Row) bool { return publication.Bool(2) }

// checkSubscribers refuses a restore whose rows a subscriber still has, as it never heard of their deletes.
func (r *review) checkSubscribers(ctx context.Context) error {
	p := r.plan
	if p.conn.AllowPublications || !p.rule.removes() {
		return nil
	}
	for _, table := range p.family.names() {
		publications, err := p.conn.Query(ctx, p.conn.Catalog.About(table).Publications)
		if err != nil {
			return err
		}
		for _, publication := range publications {
			if !passesOnDeletes(publication) {
				r.refuse("%s passes on inserts into %s but no deletes, so replication would stall on a subscriber that still has the restored rows; "+
					"if none has, set allow_publications: true under warehouse", publication[0], table)
			}
		}
	}
	return nil
}

// tellConsequences names what else changes once rows leave their tables.
func (r *review) tellConsequences(ctx context.Context) error {
	p := r.plan
	for _, t := range p.family.members {
		about := p.conn.Catalog.About(t.Name)
		answers, err := p.conn.Catalog.Ask(ctx, about.ForeignKeys, about.Publications, about.Remarks)
		if err != nil {
			return fmt.Errorf("read the definition of %s: %w", t.Name, err)
		}
		for _, key := range answers[0] {
			if parent := key.Name(1); p.rule.Mode != ModeDelete && indexOf(p.family.members, parent) == outside {
				r.note("foreign key %s will not protect the retired rows of %s: a row of %s that only they reference can then be deleted, "+
					"and they cannot be restored without it", key[0], t.Name, parent)
			}
		}
		for _, publication := range list.Filter(answers[1], passesOnDeletes) {
			if publication.Bool(1) {
				r.refuse("%s takes in %s, which has no replica identity, so the server refuses to delete from it; set one with ALTER TABLE", publication[0], t.Name)
			}
			r.note("%s will pass on the deletes from %s, so its readers lose those rows too", publication[0], t.Name)
		}
		for _, remark := range answers[2] {
			r.note("%s: %s", t.Name, remark[0])
		}
	}
	return nil
}
