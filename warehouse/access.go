package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// firstAccess returns the record of a new table or view of ours, which tells what it
// took over from its table from what is later granted or revoked by hand.
func (b *builder) firstAccess(ctx context.Context, made, live Name) (books.Access, error) {
	granted, err := b.conn.Catalog.Ungranted(ctx, made, Name{})
	if err != nil {
		return books.Access{}, err
	}
	denied, err := b.conn.Catalog.Denied(ctx, live)
	return books.Access{Readers: granted, Denied: denied}, err
}

// followAccess closes a table or view of ours to those of its first readers who may no longer read
// all of its table, and to those who have been denied that since the last run. It returns the new record.
func (b *builder) followAccess(ctx context.Context, made, live Name, last books.Access) (books.Access, error) {
	catalog := b.conn.Catalog
	denied, err := catalog.Denied(ctx, live)
	if err != nil || len(last.Readers)+len(denied) == 0 {
		return books.Access{Denied: denied}, err
	}
	ungranted, err := catalog.Ungranted(ctx, made, live)
	if err != nil {
		return last, err
	}
	former := list.Filter(ungranted, func(grantee string) bool { return slices.Contains(last.Readers, grantee) })
	isFormer := func(grantee string) bool { return slices.Contains(former, grantee) }
	deny := list.Filter(denied, func(grantee string) bool {
		isNew := last.Denied != nil && !slices.Contains(last.Denied, grantee)
		// A denial would replace a grant that was given by hand.
		return isFormer(grantee) || isNew && !slices.Contains(ungranted, grantee)
	})
	next := books.Access{Readers: slices.DeleteFunc(slices.Clone(last.Readers), isFormer), Denied: denied}
	if len(former)+len(deny) == 0 {
		return next, nil
	}
	if err := catalog.KeepOut(ctx, made, former, deny); err != nil {
		return last, err
	}
	who := fmt.Sprintf("%s, who may no longer read all of %s", strings.Join(list.Distinct(slices.Concat(former, deny)), ", "), live)
	// PostgreSQL only warns when a user revokes what another has granted.
	left, err := catalog.Ungranted(ctx, made, live)
	if err == nil && !b.conn.DryRun() && slices.ContainsFunc(left, isFormer) {
		return last, fmt.Errorf("%s is still open to %s; have its owner revoke that", made, who)
	}
	b.job.result().note(fmt.Sprintf("%s is now closed to %s; a grant that you give by hand stays", made, who))
	return next, err
}
