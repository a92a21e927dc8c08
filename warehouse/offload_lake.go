package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
	"github.com/lakearchive/lakearchive/warehouse/offload"
)

// settleTimeout is how long an interrupted run goes on to put each row in one place.
const settleTimeout = 30 * time.Second

// lakeArchive is the entity that holds a table's offloaded rows, and its name in the account.
type lakeArchive struct {
	*offload.Entity
	object books.Object
	// transfer is the one that this run has opened last.
	transfer int64
	// repeats are the rows of that transfer which the entity had before. They are
	// deleted from the table like the others, and their second copies leave the lake.
	repeats offload.Ranges
}

// lakeObject stands for a table's entity. A table that was renamed keeps the entity that it had.
func (a *account) lakeObject(table Name) books.Object {
	object := books.Object{Kind: books.KindLake, Name: table, Origin: books.Origin{Table: table}}
	if i := slices.IndexFunc(a.entries, func(e books.Entry) bool { return e.Kind == books.KindLake && e.Table == table && !e.Archive.IsZero() }); i >= 0 {
		object.Name = a.entries[i].Archive
	}
	return object
}

// rowsInLake describes the rows that no view in a database can show.
func rowsInLake(table Name) string {
	return fmt.Sprintf("the rows of %s that are offloaded to the lake", table)
}

func (j *job) lake() (*offload.Lake, error) {
	if j.warehouse.Lake == nil {
		return nil, errors.New("offloaded rows are kept in a lake, and none is named")
	}
	return j.warehouse.Lake()
}

// openLake reads the entities of some tables, which the job has locked, and
// settles what a killed run left in transfer. A source without an id gets newID.
func (j *job) openLake(ctx context.Context, tables []Name, command, newID string) ([]*lakeArchive, error) {
	lake, err := j.lake()
	if err != nil {
		return nil, err
	}
	var label string
	err = j.main.retry(ctx, func() (err error) {
		label, err = j.books.Objects().Label(ctx, newID)
		return err
	})
	if err != nil {
		return nil, err
	}
	archives := make([]*lakeArchive, len(tables))
	for i, table := range tables {
		a := &lakeArchive{object: j.account.lakeObject(table)}
		if a.Entity, err = lake.Open(ctx, a.object.Name, label, command, j.warehouse.DryRun); err != nil {
			return nil, err
		}
		archives[i] = a
		_, unsettled := a.Transfer()
		switch {
		case !unsettled || a.Foreign() != "" && j.account.reason == "" || a.IsDamaged():
		case j.warehouse.DryRun:
			j.result().note(fmt.Sprintf("a run is under way or has died, so some rows of %s may be in the lake too; the next run sorts that out", table))
		default:
			taken, err := j.settleTransfer(ctx, a)
			if err != nil {
				return nil, err
			}
			if taken > 0 {
				j.result().note(fmt.Sprintf("an earlier run had left %d rows of %s in the lake too, and those copies are now taken out", taken, table))
			}
		}
	}
	// A batch of the killed run may have committed only now.
	return archives, j.main.retry(ctx, func() error { return j.account.load(ctx) })
}

// settleTransfer closes an entity's transfer in the source, and then settles it
// in the lake. It returns how many rows left the lake.
func (j *job) settleTransfer(ctx context.Context, a *lakeArchive) (int64, error) {
	id, found := a.Transfer()
	if !found {
		return 0, nil
	}
	var recorded []books.Outcome
	err := j.main.retry(ctx, func() (err error) {
		recorded, found, err = j.books.Transfers().Close(ctx, id)
		return err
	})
	if err != nil || !found { // the entity's proof reports a transfer that is not known
		return 0, err
	}
	outcomes := make([]offload.Outcome, len(recorded))
	for i, o := range recorded {
		outcomes[i].Batch = o.Batch
		if outcomes[i].Rows, err = offload.ParseRanges(o.Rows); err != nil {
			return 0, fmt.Errorf("read transfer %d in the source: %w", id, err)
		}
	}
	return a.Settle(ctx, outcomes)
}

// transfer opens a transfer for each archive, runs work, and settles them even if
// that fails. It returns how many rows of each left the lake.
func (j *job) transfer(ctx context.Context, archives []*lakeArchive, work func() error) (taken []int64, err error) {
	for _, a := range archives {
		a.transfer, a.repeats = newBatchID(j.main.source), nil
	}
	err = j.main.retry(ctx, func() error {
		return j.main.source.Exec(ctx, list.Map(archives, func(a *lakeArchive) string { return j.books.Transfers().Open(a.transfer) })...)
	})
	if err != nil {
		return nil, err
	}
	workErr := work()
	taken = make([]int64, len(archives))
	if j.warehouse.DryRun {
		return taken, workErr
	}
	settling, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(settleTimeout, cancel) })()
	for i, a := range archives {
		if workErr != nil {
			err = a.Reload(settling)
		}
		if id, _ := a.Transfer(); err == nil && id == a.transfer {
			taken[i], err = j.settleTransfer(settling, a)
		}
		if id, _ := a.Transfer(); err == nil && id == a.transfer {
			err = errors.New("the source has lost its record of the transfer")
		}
		if err != nil {
			if workErr != nil && !errors.Is(workErr, errOutOfTime) {
				err = workErr
			}
			j.tally.inTransfer = true
			return nil, err
		}
	}
	return taken, workErr
}

// record enters in a batch's transaction which rows of the transfer it deleted or inserted.
func (a *lakeArchive) record(ctx context.Context, b *batch, event books.Event, rows offload.Ranges) error {
	w := b.worker
	if len(rows) == 0 && !w.source.DryRun() {
		return nil
	}
	rows = rows.Without(a.repeats)
	sum := conn.Sum{Rows: rows.Rows(), Hash: b.id}
	if event == books.Restored {
		sum = conn.Sum{}.Minus(sum)
	}
	b.enter(event, a.object, sum)
	return w.job.books.On(w.source).Transfers().Record(ctx, a.transfer, books.Outcome{Batch: b.id, Rows: rows.String()})
}

// openFamilyInLake returns each member's entity, proved against the account and
// matched with the member's columns.
func (j *job) openFamilyInLake(ctx context.Context, command string) ([]*lakeArchive, error) {
	if err := j.checkAccount(ctx, j.books, ""); err != nil {
		return nil, err
	}
	if err := j.refuseRenamedChildren(ctx); err != nil {
		return nil, err
	}
	f := j.plan.family
	archives, err := j.openLake(ctx, f.names(), command, j.token)
	if err != nil {
		return nil, err
	}
	proofs, err := j.proveLake(ctx, archives, false)
	if err := cmp.Or(err, errUnlessProven(proofs)); err != nil {
		return nil, err
	}
	for member, live := range f.members {
		archives[member].SetLinks(list.Map(f.linksFrom(member), link.inLake))
		if err := j.follow(ctx, archives[member], live, f.identifying(member)); err != nil {
			return nil, err
		}
	}
	return archives, nil
}

// follow matches an entity with the columns of its table. Old rows get the same values in a new one as those of an archive table do.
// Linking are the columns that tie its rows to others.
func (j *job) follow(ctx context.Context, a *lakeArchive, live *conn.Table, linking []conn.Column) error {
	missing := missingValues{source: j.books, live: live}
	return j.main.retry(ctx, func() error {
		notes, err := a.Follow(live, linking, offload.Questions{
			OldValue:       func(added conn.Column) (string, bool, error) { return missing.inNewColumn(ctx, added) },
			KeepsOldValues: func(added conn.Column) (bool, error) { return j.keepsOldValues(ctx, a, live, added) },
		})
		j.result().note(notes...)
		return err
	})
}

// keepsOldValues returns the user's answer to whether an entity's values of a dropped column
// belong in the new one of that name. Without an answer it fails with the question.
func (j *job) keepsOldValues(ctx context.Context, a *lakeArchive, live *conn.Table, added conn.Column) (bool, error) {
	answer := j.books.KeepsOldValues(live, added)
	given, err := answer.Read(ctx)
	if err != nil || given.IsGiven {
		return given.IsYes(), err
	}
	return false, fmt.Errorf("column %s of %s is not the one whose values entity %s holds; if they belong in it, run this in the source:%sand if they do not, run:%s",
		added.Name, live.Name, a.Name, conn.Offer(answer.GiveYes()...), conn.Offer(answer.GiveNo()...))
}

// conform gives the files of each entity the columns of its table.
func (j *job) conform(ctx context.Context, archives []*lakeArchive) error {
	for _, a := range archives {
		j.result().note(a.TextColumns()...)
		if j.warehouse.DryRun {
			continue
		}
		if err := a.Conform(ctx); err != nil {
			return err
		}
	}
	return nil
}

// proveLake compares entities with the account, by count or by content too. It accepts what it is asked to.
func (j *job) proveLake(ctx context.Context, archives []*lakeArchive, content bool) (proofs []Proof, err error) {
	for _, a := range archives {
		if _, unsettled := a.Transfer(); unsettled && j.warehouse.DryRun && a.Foreign() == "" {
			continue
		}
		entries := j.account.entriesOf(a.object)
		a.StartIfEmpty(total(entries))
		standing, err := a.Compared(ctx, total(entries), content)
		if err != nil {
			return nil, err
		}
		proof := Proof{
			Archive: a.object.Name, Entity: a.Name, Table: a.object.Origin.Table,
			Expected: standing.Expected, Found: standing.Found, Destroyed: standing.Destroyed, Problem: standing.Problem,
		}
		if proof.Problem != "" && standing.Acceptable && j.account.reason != "" {
			if proof, err = j.acceptLake(ctx, a, proof, entries); err != nil {
				return nil, err
			}
		}
		if proof.Problem != "" || proof.Found+proof.Destroyed > 0 {
			proofs = append(proofs, proof)
		}
	}
	return proofs, nil
}

// acceptLake starts the entity's token and the account's afresh. If it stops in between, they differ and are accepted again.
func (j *job) acceptLake(ctx context.Context, a *lakeArchive, proof Proof, entries []books.Entry) (accepted Proof, err error) {
	if err := a.Adopt(ctx); err != nil {
		return proof, err
	}
	var overlap offload.Overlap
	mayRepeat := a.MayRepeatRows(total(entries))
	if mayRepeat && a.Rows() > 0 {
		if overlap, err = j.findLive(ctx, a); err != nil {
			return proof, err
		}
	}
	live, restores := overlap.Live, total(list.Filter(entries, func(e books.Entry) bool { return e.Event == books.Restored }))
	if a.MayHoldOtherVersions(overlap, proof.Expected, restores.Hash) {
		answer := j.books.NoRowIsTwice(a.Name, a.Token())
		if given, err := answer.Read(ctx); err != nil || !given.IsYes() {
			proof.Problem = fmt.Sprintf("%s has no key, and entity %s has rows that equal none of its own and that the source's account may not know of; "+
				"only you can tell whether they are other versions of rows in the table, which would then count twice; "+
				"for each such row, delete the table's version or erase the lake's, then run this in the source, and accept again:%s",
				proof.Table, a.Name, conn.Offer(answer.GiveYes()...))
			return proof, err
		}
	}
	if err := a.Accept(ctx, live, total(entries), restores.Hash); err != nil {
		return proof, err
	}
	if live.Rows() > 0 {
		j.result().note(fmt.Sprintf("%d rows of entity %s are in %s again, so their copies were set aside in the entity's removed/ folder", live.Rows(), a.Name, proof.Table))
	}
	if mayRepeat && proof.Destroyed > 0 {
		j.result().note(fmt.Sprintf("rows of entity %s were expired or erased; if %s was recovered from a backup that has them, "+
			"delete them there, since a run stops and asks before it offloads a row that may be one of them", a.Name, proof.Table))
	}
	if len(entries) == 0 {
		entries = []books.Entry{{Owner: books.Owner{Root: proof.Table}}}
	}
	if err := j.main.source.Connect(ctx); err != nil {
		return proof, err
	}
	return j.account.acceptIfAsked(ctx, proof, corrections(a.object, entries, conn.Sum{Rows: a.Rows() + proof.Destroyed}))
}

// findLive returns the rows of an entity that its table has too, as after one of them was recovered from a backup.
func (j *job) findLive(ctx context.Context, a *lakeArchive) (offload.Overlap, error) {
	c := j.main.source
	table, err := c.Catalog.Lookup(ctx, a.object.Origin.Table)
	if err != nil || table == nil {
		return offload.Overlap{}, err
	}
	if err := j.follow(ctx, a, table, nil); err != nil {
		return offload.Overlap{}, err
	}
	return a.FindLive(ctx, func(w io.Writer) error {
		return export(ctx, conn.RowSet{Conn: c, Columns: a.Columns(), From: c.SQL.Name(table.Name)}, w)
	})
}

// verifyLake proves the entities of the account's tables, and those of the offload rules' families.
func (j *job) verifyLake(ctx context.Context, a *account, offloaded []Name) ([]Proof, error) {
	j.account = a
	tables := list.Filter(a.tables, func(table Name) bool {
		return slices.Contains(offloaded, table) || total(a.entriesOf(a.lakeObject(table))).Rows != 0
	})
	if len(tables) == 0 || j.books.Format == 1 {
		return nil, nil
	}
	newID := ""
	if a.reason != "" {
		newID = j.token
		err := j.main.retry(ctx, func() (err error) {
			j.books, err = books.Open(ctx, j.main.source)
			return err
		})
		if err != nil {
			return nil, err
		}
		a.source = j.books
	}
	archives, err := j.openLake(ctx, tables, "sql verify", newID)
	if err != nil {
		return nil, err
	}
	return j.proveLake(ctx, archives, true)
}

// export reads to the end even after w has failed. Cutting an export short would
// cost its connection, and make the error look like one that passes.
func export(ctx context.Context, rows conn.RowSet, w io.Writer) error {
	patient := &patientWriter{to: w}
	return cmp.Or(rows.Export(ctx, patient), patient.err)
}

type patientWriter struct {
	to  io.Writer
	err error
}

func (p *patientWriter) Write(data []byte) (int, error) {
	if p.err == nil {
		_, p.err = p.to.Write(data)
	}
	return len(data), nil
}
