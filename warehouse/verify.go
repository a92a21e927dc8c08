package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// VerifyRequest says which archives to prove.
type VerifyRequest struct {
	// Rules are those whose tables and children count.
	Rules []Rule
	// Everything adds the archives of the account that belong to none of Rules.
	Everything bool
	// AcceptLoss, if set, is the reason for which each difference is accepted.
	AcceptLoss string
}

// NeedsTarget reports whether the request has any use for Warehouse.Target.
func (r VerifyRequest) NeedsTarget() bool {
	return r.Everything || slices.ContainsFunc(r.Rules, Rule.NeedsTarget)
}

// Verification is what Verify found. Empty archives that should be so are left out.
type Verification struct {
	Proofs []Proof  `json:"archives"`
	Notes  []string `json:"notes,omitempty"`
}

// Verify proves archives against the source's account, by count and content. A
// difference is no error. It writes only to accept one, to settle what a killed
// run left, and to take over an archive of format 1.
func (w *Warehouse) Verify(ctx context.Context, request VerifyRequest) (v Verification, err error) {
	j := w.newJob(Rule{}, ActionAccept, ByName)
	defer j.main.close()
	a := &account{reason: request.AcceptLoss, now: j.started, knowsTarget: request.NeedsTarget(), markColumns: map[Name]string{}}
	err = j.main.retry(ctx, func() (err error) {
		j.books, err = books.Read(ctx, j.main.source)
		if err == nil && j.books.Format == 1 && request.AcceptLoss != "" {
			j.books, err = books.Open(ctx, j.main.source)
		}
		return err
	})
	if err != nil {
		return v, err
	}
	if j.books.Format == 1 {
		j.main.source.StartScript(new(conn.Script)) // what would be written is only kept in mind
		v.Notes = append(v.Notes, "the source is still in format 1, which knows counts but no content; the next run starts its account")
	}
	a.source, a.target = j.books, j.books
	if a.knowsTarget {
		if a.target, a.label, err = j.target.reachTarget(ctx, ""); err != nil {
			return v, err
		}
	}
	var offloaded []Name
	err = j.main.retry(ctx, func() (err error) {
		v.Proofs, offloaded, err = j.verify(ctx, a, request)
		return err
	})
	if err != nil {
		return v, err
	}
	inLake, err := j.verifyLake(ctx, a, offloaded)
	v.Proofs, v.Notes = append(v.Proofs, inLake...), append(v.Notes, j.result().Notes...)
	return v, err
}

// verify proves the archives in databases. It also returns the tables of the rules that offload.
func (j *job) verify(ctx context.Context, a *account, request VerifyRequest) (proofs []Proof, offloaded []Name, err error) {
	if err := a.load(ctx); err != nil {
		return nil, nil, err
	}
	families := make([]*family, len(request.Rules))
	for i, rule := range request.Rules {
		// The archives of a table that is gone are proved all the same.
		root, err := a.source.Conn.Catalog.Lookup(ctx, rule.Table)
		if err == nil && root != nil {
			families[i], err = newFamily(ctx, a.source.Conn, root, rule.withDefaults())
		}
		if err != nil {
			return nil, nil, fmt.Errorf("rule %s: %w", rule.Name, err)
		}
		a.include(rule.Name, families[i])
		if families[i] == nil {
			continue
		}
		for _, table := range families[i].names() {
			a.markColumns[table] = cmp.Or(rule.MarkColumn, a.markColumns[table])
		}
		if rule.Mode == ModeOffload {
			offloaded = append(offloaded, families[i].names()...)
		}
	}
	if request.Everything {
		a.includeAll()
	}
	if err := j.lock(ctx, a.tables...); err != nil {
		return nil, nil, err
	}
	// A run may have ended between the first look and the locks.
	if err := a.load(ctx); err != nil {
		return nil, nil, err
	}
	proofs, err = a.proveAll(ctx, true)
	for i, rule := range request.Rules {
		if err != nil || families[i] == nil {
			continue
		}
		if err := j.noteChildrenLeftBehind(ctx, a, families[i]); err != nil {
			return nil, nil, err
		}
		var renamed, relabelled []Proof
		if relabelled, _, err = a.proveLabels(ctx, families[i]); err != nil {
			return nil, nil, err
		}
		renamed, err = a.proveNames(ctx, rule.Name, families[i])
		proofs = slices.Concat(proofs, renamed, relabelled, a.proveOwnership(rule.withDefaults(), families[i]))
	}
	return append([]Proof{}, list.Distinct(proofs)...), offloaded, err
}

// noteChildrenLeftBehind tells of listed children without a live parent, once parents have left. No
// foreign key has kept the application from adding them late, or from deleting their parents itself.
func (j *job) noteChildrenLeftBehind(ctx context.Context, a *account, f *family) error {
	c := a.source.Conn
	for _, l := range list.Filter(f.links, link.isListed) {
		child, parent := f.members[l.child], f.members[l.parent]
		if total(list.Filter(a.entries, func(e books.Entry) bool { return e.Table == parent.Name })).Rows <= 0 {
			continue
		}
		rows, err := c.Count(ctx, child, f.lacksParent(c.SQL, l))
		if err != nil {
			return err
		}
		if rows > 0 {
			j.result().note(fmt.Sprintf("%d rows of %s have no parent in %s; if they were added to rows that had left, "+
				"restore those, and the next run takes them along", rows, child.Name, parent.Name))
		}
	}
	return nil
}

// proveOwnership reports a rule's archive table that the account does not know,
// and that belongs to another source. That is how a source that has lost its books looks.
func (a *account) proveOwnership(rule Rule, f *family) []Proof {
	s := a.sideOf(books.KindCopy)
	wanted := books.Object{Kind: books.KindCopy, Name: copiesName(s.books.Conn, rule, f, 0), Origin: s.origin(f.root().Name)}
	found, recorded := s.record.Find(wanted.Name)
	if rule.Mode != ModeArchive || !recorded || found.Origin.Database == s.label || len(a.entriesOf(wanted)) > 0 {
		return nil
	}
	problem := s.books.Objects().ErrForeign(found, wanted.Origin, "choose another name with archive_table")
	return []Proof{{Archive: wanted.Name, Table: wanted.Origin.Table, Problem: problem.Error()}}
}
