package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// firstAccess returns the record of a new table or view of ours, which tells what it
// took over from its table from what is later granted or revoked by hand.
func (b *builder) firstAccess(ctx context.Context, made, live Name) (books.Access, error) {
	granted, err := b.conn.Catalog.Ungranted(ctx, made, Name{})
	if err != nil {
		return books.Access{}, err
	}
	writers, _, err := rowWriters(ctx, b.conn.Catalog, made, live)
	if err != nil {
		return books.Access{}, err
	}
	denied, err := b.conn.Catalog.Denied(ctx, live)
	return newAccess(granted, writers, denied), err
}

// rowWriters divides those who may insert, update or delete rows of a table of ours by whether they could run a rule on its table.
func rowWriters(ctx context.Context, catalog conn.Catalog, made, live Name) (entitled []string, others []conn.Writer, err error) {
	find := func(source Name) (writers []conn.Writer, err error) {
		found, err := catalog.Writers(ctx, made, source)
		for _, w := range found {
			w.Rights = list.Filter(w.Rights, func(right string) bool { return slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, right) })
			if len(w.Rights) > 0 {
				writers = append(writers, w)
			}
		}
		return writers, err
	}
	all, err := find(Name{})
	if err != nil || len(all) == 0 {
		return nil, nil, err
	}
	others, err = find(live)
	return list.Filter(writerNames(all), func(name string) bool { return !slices.Contains(writerNames(others), name) }), others, err
}

func writerNames(all []conn.Writer) []string {
	return list.Map(all, func(w conn.Writer) string { return w.Name })
}

// grantees returns those who have a grant on a table or view of ours, and those of them who may not read all of its table.
func grantees(ctx context.Context, catalog conn.Catalog, made, live Name) (all, ungranted []conn.Grantee, err error) {
	if all, err = catalog.Ungranted(ctx, made, Name{}); err != nil || len(all) == 0 {
		return nil, nil, err
	}
	ungranted, err = catalog.Ungranted(ctx, made, live)
	return all, ungranted, err
}

func without(all, some []conn.Grantee) []conn.Grantee {
	return list.Filter(all, func(g conn.Grantee) bool { return !slices.Contains(some, g) })
}

func granteeNames(all []conn.Grantee) []string {
	return list.Map(all, func(g conn.Grantee) string { return g.Name })
}

// newAccess records only those writers who are among the readers.
func newAccess(readers []conn.Grantee, writers, denied []string) books.Access {
	access := books.Access{Denied: denied}
	if len(readers) > 0 {
		access.Readers, access.ReaderIDs = granteeNames(readers), map[string]string{}
	}
	for _, reader := range readers {
		access.ReaderIDs[reader.Name] = reader.ID
		if slices.Contains(writers, reader.Name) {
			access.Writers = append(access.Writers, reader.Name)
		}
	}
	return access
}

// firstReaders finds the recorded readers among the present grantees: by name or, where that is gone, by id.
// One that has lost its grant is not among them, so a later grant counts as one by hand.
func firstReaders(last books.Access, granted []conn.Grantee) []conn.Grantee {
	names := granteeNames(granted)
	return list.Filter(granted, func(g conn.Grantee) bool {
		return slices.ContainsFunc(last.Readers, func(name string) bool {
			return name == g.Name || last.ReaderIDs[name] == g.ID && !slices.Contains(names, name)
		})
	})
}

// closure closes a table or view of ours to those of its first readers who may no longer
// read all of its table, and to those who have been denied that since the last run.
// Those of its first writers who could no longer run its rule lose their rights to write it.
type closure struct {
	made, live    Name
	revoke, deny  []string
	formerWriters []conn.Writer
	// next is the record once that is done.
	next books.Access
}

func planClosure(ctx context.Context, catalog conn.Catalog, made, live Name, last books.Access) (closure, error) {
	denied, err := catalog.Denied(ctx, live)
	if err != nil || len(last.Readers)+len(denied) == 0 {
		return closure{next: books.Access{Denied: denied}}, err
	}
	granted, ungranted, err := grantees(ctx, catalog, made, live)
	if err != nil {
		return closure{}, err
	}
	readers := firstReaders(last, granted)
	remaining := without(readers, ungranted)
	former := granteeNames(without(readers, remaining))
	deny := list.Filter(denied, func(grantee string) bool {
		isNew := last.Denied != nil && !slices.Contains(last.Denied, grantee)
		// A denial would replace a grant that was given by hand.
		return slices.Contains(former, grantee) || isNew && !slices.Contains(granteeNames(ungranted), grantee)
	})
	k := closure{made: made, live: live, revoke: former, deny: deny}
	var writers []string
	if len(last.Writers) > 0 {
		entitled, others, err := rowWriters(ctx, catalog, made, live)
		if err != nil {
			return closure{}, err
		}
		first := granteeNames(firstReaders(books.Access{Readers: last.Writers, ReaderIDs: last.ReaderIDs}, remaining))
		writers = list.Filter(entitled, func(name string) bool { return slices.Contains(first, name) })
		k.formerWriters = list.Filter(others, func(w conn.Writer) bool { return slices.Contains(first, w.Name) })
	}
	k.next = newAccess(remaining, writers, denied)
	return k, nil
}

func (k closure) apply(ctx context.Context, c *conn.Conn, result *Result) error {
	if err := k.closeToReaders(ctx, c, result); err != nil {
		return err
	}
	return k.closeToWriters(ctx, c, result)
}

func (k closure) closeToWriters(ctx context.Context, c *conn.Conn, result *Result) error {
	if len(k.formerWriters) == 0 {
		return nil
	}
	if err := c.Catalog.RevokeWrites(ctx, k.made, k.formerWriters); err != nil {
		return err
	}
	former := writerNames(k.formerWriters)
	who := fmt.Sprintf("%s, who may no longer update and delete rows of %s", strings.Join(former, ", "), k.live)
	_, left, err := rowWriters(ctx, c.Catalog, k.made, k.live)
	if err != nil {
		return err
	}
	if !c.DryRun() && slices.ContainsFunc(left, func(w conn.Writer) bool { return slices.Contains(former, w.Name) }) {
		return fmt.Errorf("%s can still be written by %s; have its owner revoke that", k.made, who)
	}
	result.note(fmt.Sprintf("%s is now read-only for %s; a grant that you give by hand stays", k.made, who))
	return nil
}

func (k closure) closeToReaders(ctx context.Context, c *conn.Conn, result *Result) error {
	if len(k.revoke)+len(k.deny) == 0 {
		return nil
	}
	if err := c.Catalog.KeepOut(ctx, k.made, k.revoke, k.deny); err != nil {
		return err
	}
	who := fmt.Sprintf("%s, who may no longer read all of %s", strings.Join(list.Distinct(slices.Concat(k.revoke, k.deny)), ", "), k.live)
	// PostgreSQL only warns when a user revokes what another has granted.
	left, err := c.Catalog.Ungranted(ctx, k.made, k.live)
	if err != nil {
		return err
	}
	if !c.DryRun() && slices.ContainsFunc(left, func(g conn.Grantee) bool { return slices.Contains(k.revoke, g.Name) }) {
		return fmt.Errorf("%s is still open to %s; have its owner revoke that", k.made, who)
	}
	result.note(fmt.Sprintf("%s is now closed to %s; a grant that you give by hand stays", k.made, who))
	return nil
}

// followAccess plans and applies the closure of a table or view that the rule uses. It returns the new record.
func (b *builder) followAccess(ctx context.Context, made, live Name, last books.Access) (books.Access, error) {
	b.job.followed[made] = true
	if b.conn.DryRun() { // which may not have made it
		if found, err := b.conn.Catalog.Find(ctx, made); err != nil || found == nil {
			return last, err
		}
	}
	k, err := planClosure(ctx, b.conn.Catalog, made, live, last)
	if err != nil {
		return last, err
	}
	return k.next, k.apply(ctx, b.conn, b.job.result())
}

// followOtherAccess does the same for the rest of our tables and views in the source, such as those of a
// former child or a removed rule. They may have another owner, so one that stays open is only noted.
func (j *job) followOtherAccess(ctx context.Context) error {
	var record books.Record
	err := j.main.retry(ctx, func() (err error) {
		record, err = j.books.Objects().Read(ctx)
		return err
	})
	if err != nil { // a rule without archives needs no right to read it
		j.result().note(fmt.Sprintf("the archives of other rules do not follow the rights on their tables: %v", err))
	}
	for _, o := range record {
		// The record does not name the live_table of a view.
		if o.Layout == nil || o.Origin.Database != "" || j.followed[o.Name] || strings.HasPrefix(o.Detail, conn.OwnPrefix(overLiveTable)) {
			continue
		}
		if err := j.main.retry(ctx, func() error { return j.followAccessOf(ctx, o) }); err != nil {
			j.result().note(fmt.Sprintf("%s does not follow the rights on %s: %v", o.Name, o.Origin.Table, err))
		}
	}
	return ctx.Err()
}

func (j *job) followAccessOf(ctx context.Context, o books.Object) error {
	c, live := j.main.source, o.Origin.Table
	k, err := planClosure(ctx, c.Catalog, o.Name, live, o.Layout.Access)
	if err != nil || reflect.DeepEqual(k.next, o.Layout.Access) {
		return err
	}
	// Nobody has lost a table that was only renamed.
	for _, name := range []Name{o.Name, live} {
		if found, err := c.Catalog.Find(ctx, name); err != nil || found == nil {
			return err
		}
	}
	// A run that is at work on the table owns its record, and follows the rights itself.
	return c.Locks.IfFree(ctx, live.String(), func() error {
		record, err := j.books.Objects().Read(ctx)
		if now, _ := record.Find(o.Name); err != nil || !reflect.DeepEqual(now, o) {
			return err
		}
		layout, next := *o.Layout, o
		layout.Access, next.Layout = k.next, &layout
		return c.Transact(ctx, func() error {
			if err := k.apply(ctx, c, j.result()); err != nil {
				return err
			}
			return c.Exec(ctx, j.books.Objects().Remember(next)...)
		})
	})
}

// thenFollowAccess returns work that ends with followOtherAccess, even if it has run out of time.
func (j *job) thenFollowAccess(work func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := work(ctx)
		if err != nil && !errors.Is(err, errOutOfTime) {
			return err
		}
		return cmp.Or(j.followOtherAccess(ctx), err)
	}
}
