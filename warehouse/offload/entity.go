package offload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// recordSetting is the key of the record among the entity's settings.
const recordSetting = "offload"

// Lake is where rows are offloaded to.
type Lake struct {
	Store lake.Store
	// Options returns those of an entity. It may be nil.
	Options func(name string) entity.Options
	// Warn hears what a commit has to say beside its result. It may be nil.
	Warn func(warning string)
}

// record is what an entity keeps of its table.
type record struct {
	// Database is what the source is known by, and Table the name that the entity was made for.
	Database string    `json:"database"`
	Table    conn.Name `json:"table"`
	definition
	// Partitions are those of the table that were found wholly due.
	Partitions []Partition `json:"partitions,omitempty"`
	// Links are those by which other rows point at the table's.
	Links []storedLink `json:"links,omitempty"`
	// Token is the sum of the ids of the batches that have been settled, less those of restores.
	// The source's account has the same sum, unless one of the two is from another time.
	Token int64 `json:"token"`
	// RestoreToken is the part of Token that restores have made.
	RestoreToken int64 `json:"restore_token,omitempty"`
	// DestroyedAtRecovery counts the rows that had been expired or erased when a source
	// from another time was last accepted. Its table may have any of them again.
	DestroyedAtRecovery int64 `json:"destroyed_at_recovery,omitempty"`
	// Before is the latest cutoff, in Zone, and Until the end of the latest period.
	Before calendar.Day `json:"before,omitempty"`
	Zone   string       `json:"time_zone,omitempty"`
	Until  calendar.Day `json:"until,omitempty"`
	// DatedBy holds each way in which rows were dated since the entity was last empty.
	DatedBy []entity.Dating `json:"dated_by,omitempty"`

	Transfer *transfer `json:"transfer,omitempty"`
}

// Partition is a partition of the table, as it was declared.
type Partition struct {
	Name   conn.Name `json:"name"`
	Bounds string    `json:"bounds"`
}

// Entity is the rows of one table in the lake. It is not safe for concurrent use.
type Entity struct {
	Name string
	// Table is the name that the source's account knows it by.
	Table conn.Name

	store    lake.Store
	options  entity.Options
	warn     func(string)
	database string
	snapshot *entity.Snapshot
	record   record
	// definition is the record's, as Follow and new values have changed it since.
	definition definition
	links      []Link
}

// EntityName returns <schema>.<table>, without the signs that a folder's name cannot have on every system.
func EntityName(table conn.Name) string {
	name := table.Schema + "." + table.Object
	plain := strings.Map(func(r rune) rune {
		if r < ' ' || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, strings.Trim(name, ". "))
	if plain != name || strings.Count(name, ".") > 1 {
		return plain + "-" + conn.HexHash(table.String())[:8]
	}
	return name
}

// Open reads the entity of a table in the database with this label. It need not
// exist. Command names the commits in its history. Unless readOnly is set, it
// finishes a commit that was left half done.
func (l *Lake) Open(ctx context.Context, table conn.Name, database, command string, readOnly bool) (*Entity, error) {
	e := &Entity{Name: EntityName(table), Table: table, store: l.Store, warn: l.Warn, database: database}
	if l.Options != nil {
		e.options = l.Options(e.Name)
	}
	e.options.Command, e.options.Transfers = command, true
	if err := e.load(ctx); err != nil {
		return nil, err
	}
	if e.snapshot.Unfinished() && !e.IsDamaged() && !readOnly {
		if err := e.update(ctx, func(context.Context, *entity.Run) error { return nil }); err != nil {
			return nil, err
		}
	}
	e.definition = e.record.asStored()
	return e, nil
}

func (e *Entity) load(ctx context.Context) (err error) {
	if e.snapshot, err = entity.LoadChecked(ctx, e.store, e.Name); err != nil {
		return fmt.Errorf("read entity %s of the lake: %w", e.Name, err)
	}
	e.record, err = entity.Setting[record](e.snapshot, recordSetting)
	return err
}

// update commits what stage asks for, and reads the entity again.
func (e *Entity) update(ctx context.Context, stage func(context.Context, *entity.Run) error) error {
	outcome, err := entity.Update(ctx, e.store, e.snapshot, e.options, stage)
	if e.warn != nil {
		for _, warning := range outcome.Warnings {
			e.warn(warning)
		}
	}
	if err != nil {
		return fmt.Errorf("write to entity %s of the lake: %w", e.Name, err)
	}
	return e.load(ctx)
}

// StoreRetention stores a hold or retention period that has changed, so that it binds a command without the config.
// A new entity gets them with its first rows.
func (e *Entity) StoreRetention(ctx context.Context) error {
	if !e.Exists() || e.options.RetentionOf(e.snapshot) == e.snapshot.State.Retention {
		return nil
	}
	return e.update(ctx, func(context.Context, *entity.Run) error { return nil })
}

// commit is update for a change of the record. It fails if another run has changed that since it was read.
func (e *Entity) commit(ctx context.Context, stage func(ctx context.Context, r *entity.Run, next *record) error) error {
	return e.update(ctx, func(ctx context.Context, r *entity.Run) error {
		if !bytes.Equal(r.Snapshot.State.Settings[recordSetting], e.snapshot.State.Settings[recordSetting]) {
			return &entity.ChangedError{Name: e.snapshot.Layout.State()}
		}
		next := e.record
		if !e.Exists() {
			next.Database, next.Table = e.database, e.Table
		}
		if err := stage(ctx, r, &next); err != nil {
			return err
		}
		r.SetSource(entity.Source{
			Table: e.Table.String(), Key: next.Key, Required: next.Required, Computed: next.computed(), Text: e.textKinds(next.Columns),
			Referenced: next.referencedKeys(), DatedBy: next.DatedBy, InTransfer: next.Transfer != nil,
		})
		if next.Until != "" {
			r.SetRule(next.rule())
		}
		return entity.Remember(r, recordSetting, next)
	})
}

// rule returns one under which every row is archived. It dates rows by the table's
// date column if all were chosen by that, and otherwise by their period.
func (r record) rule() rule.Rule {
	for _, c := range r.Columns {
		if c.Dates && (c.Form == asDate || c.Form == asTimestamp || c.Form == asInstant) {
			return rule.Rule{Column: c.Name, Before: r.Before, TimeZone: r.Zone}
		}
	}
	return rule.Rule{Column: PeriodKey, Before: r.Until}
}

// IsOf reports whether the entity was last matched with this very table, under whatever name.
func (e *Entity) IsOf(table *conn.Table) bool { return e.Exists() && e.record.TableID == table.ID }

// Exists reports whether rows were ever offloaded to the entity, as far as the lake knows.
func (e *Entity) Exists() bool { return e.record.Database != "" }

// IsDamaged reports whether a file is missing or changed, so that nothing may be written.
func (e *Entity) IsDamaged() bool { return e.snapshot.CheckFiles() != nil }

// Partitions returns those that may have been dropped from the table.
func (e *Entity) Partitions() []Partition { return e.record.Partitions }

// Columns returns what to select from the table for a spool or a comparison.
func (e *Entity) Columns() []conn.Column { return e.definition.liveColumns() }

// Standing is how an entity compares with the source's account.
type Standing struct {
	// Expected is how many rows the account has, less those that were expired or erased, which are Destroyed.
	Expected, Found, Destroyed int64
	// Problem is empty if all is well. Acceptable is set if Accept would put an end to it.
	Problem    string
	Acceptable bool
}

// Foreign says why the entity is not this table's, or returns "".
func (e *Entity) Foreign() string {
	switch {
	case !e.Exists() && (len(e.snapshot.Files) > 0 || e.snapshot.Layout.Path() != ""):
		return fmt.Sprintf("the lake has an entity %s that no offload of %s has made, as far as it knows; move it away, or offload to another lake", e.Name, e.Table)
	case e.Exists() && e.record.Table != e.Table:
		return fmt.Sprintf("entity %s of the lake holds rows of %s, and %s would share it; offload one of them to another lake", e.Name, e.record.Table, e.Table)
	case e.Exists() && e.record.Database != e.database:
		return fmt.Sprintf("entity %s of the lake holds rows from database %s, and the source is %s; "+
			"give another database, or a copy, a lake of its own, and accept this only if it is the same one, moved or renamed", e.Name, e.record.Database, e.database)
	}
	return ""
}

// StartIfEmpty gives an entity without rows the account's token, so that another lake can be named once all rows are restored.
// One that has destroyed rows keeps its own, which shows whether the source may have them again.
func (e *Entity) StartIfEmpty(account conn.Sum) {
	if e.Rows() == 0 && destroyedRows(e.snapshot) == 0 && e.record.Transfer == nil {
		e.record.Token = account.Hash
	}
}

// Compared compares the entity with what the source's account says of it. With content, it reads every byte.
func (e *Entity) Compared(ctx context.Context, account conn.Sum, content bool) (Standing, error) {
	s := e.snapshot
	if err := s.Identify(ctx, e.store); err != nil {
		return Standing{}, err
	}
	standing := Standing{Destroyed: destroyedRows(s), Found: entity.TotalOf(s.Files).Rows}
	standing.Expected = account.Rows - standing.Destroyed
	damage := s.CheckFiles()
	if unknown := slices.IndexFunc(s.Files, s.Unknown); damage == nil && unknown >= 0 && e.Exists() && s.Files[unknown].Rows > 0 {
		damage = fmt.Errorf("%s was not written by an offload; move it out of the entity", s.Files[unknown].Name)
	}
	if damage == nil && content {
		err := checkBytes(ctx, e.store, s.Files)
		if _, damaged := errors.AsType[*damagedError](err); damaged {
			damage = fmt.Errorf("%w; %s", err, entity.AcceptLossAdvice(e.Name))
		} else if err != nil {
			return standing, err
		}
	}
	standing.Acceptable = damage == nil
	switch {
	case damage != nil:
		standing.Problem = damage.Error()
	case e.Foreign() != "":
		standing.Problem = e.Foreign()
		standing.Acceptable = e.record.Table == e.Table || !e.Exists() && account.Rows > 0
	case e.record.Transfer != nil:
		standing.Problem = fmt.Sprintf("entity %s of the lake has rows in transfer that the source knows nothing of, so they may be in both; "+
			"the source may be from an older backup", e.Name)
	case !e.Exists() && account.Rows != 0:
		standing.Problem = fmt.Sprintf("the lake has no entity %s, which should hold %s of %s; is it the right lake?", e.Name, offloadedRows(account.Rows), e.Table)
	case standing.Found != standing.Expected:
		standing.Problem = fmt.Sprintf("entity %s of the lake should hold %s of %s, but holds %d", e.Name, offloadedRows(standing.Expected), e.Table, standing.Found)
	case e.record.Token != account.Hash:
		standing.Problem = fmt.Sprintf("entity %s of the lake holds %d rows, as it should, but not those that the source's account lists; "+
			"one of the two may be from an older backup", e.Name, standing.Found)
	}
	return standing, nil
}

func offloadedRows(n int64) string {
	if n == 1 {
		return "1 offloaded row"
	}
	return fmt.Sprintf("%d offloaded rows", n)
}
