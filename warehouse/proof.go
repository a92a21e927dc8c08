package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Proof is the comparison of one archive with the source's account.
type Proof struct {
	// Archive holds retired rows of Table. It has no name if the problem is not one archive's.
	Archive Name `json:"archive,omitzero"`
	Table   Name `json:"table"`
	// Expected is how many rows the account says that it holds.
	Expected int64 `json:"expected"`
	Found    int64 `json:"found"`
	// Entity is set if the archive is in the lake. Expected then leaves out the rows that were Destroyed there by expire and erase.
	Entity    string `json:"entity,omitempty"`
	Destroyed int64  `json:"destroyed,omitempty"`
	// Problem is empty if all is well.
	Problem string `json:"problem,omitempty"`
	// Accepted is set if the problem has just been accepted, and the account changed to match.
	Accepted bool `json:"accepted,omitempty"`
}

// Failed reports whether a problem stands.
func (p Proof) Failed() bool { return p.Problem != "" && !p.Accepted }

func errUnlessProven(proofs []Proof) error {
	problems := list.Map(list.Filter(proofs, Proof.Failed), func(p Proof) string { return p.Problem })
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("the archives do not match the source's account; put that right, or accept it with sql verify --accept-loss REASON:\n%s",
		strings.Join(problems, "\n"))
}

// proveAll settles pending writes, takes over the archives of format 1, and
// compares each archive with the account: by count, or by content too.
func (a *account) proveAll(ctx context.Context, content bool) ([]Proof, error) {
	if err := a.settle(ctx); err != nil {
		return nil, err
	}
	proofs, err := a.takeOverFormat1(ctx)
	if err != nil {
		return nil, err
	}
	more, err := a.proveEach(ctx, a.archives(), content)
	return append(proofs, more...), err
}

func (a *account) proveEach(ctx context.Context, archives []books.Object, content bool) (proofs []Proof, err error) {
	for _, archive := range list.Filter(archives, func(o books.Object) bool { return !slices.Contains(a.unsettled, o.Name) }) {
		proof, err := a.prove(ctx, archive, content)
		if err != nil {
			return nil, fmt.Errorf("check %s: %w", archive.Name, err)
		}
		if proof.Problem != "" || proof.Found > 0 {
			proofs = append(proofs, proof)
		}
	}
	return proofs, nil
}

func (a *account) prove(ctx context.Context, archive books.Object, content bool) (Proof, error) {
	s, entries := a.sideOf(archive.Kind), a.entriesOf(archive)
	want := total(entries)
	var got conn.Sum
	var stands bool
	var err error
	recorded, _ := s.record.Find(archive.Name)
	if recorded.Name.IsZero() && want.Rows == 0 {
		return Proof{}, nil // it is ours no more, as a partition that was attached again
	}
	isForeign := !recorded.Name.IsZero() && recorded.Origin != archive.Origin
	if !isForeign {
		if proof, err := a.proveDetached(ctx, archive); err != nil || proof.Problem != "" {
			return proof, err
		}
		if got, stands, err = sumArchive(ctx, s.books.Conn, archive, content); err != nil {
			return Proof{}, err
		}
	}
	proof := Proof{Archive: archive.Name, Table: archive.Origin.Table, Expected: want.Rows, Found: got.Rows}
	switch {
	case got.Rows == want.Rows && (got.Hash == want.Hash || !content || want.Rows == 0):
		return proof, nil
	case isForeign:
		proof.Problem = s.books.Objects().ErrForeign(recorded, archive.Origin, "choose another name with archive_table").Error()
	case !stands:
		proof.Problem = fmt.Sprintf("the %s database has no %s, which should hold %s of %s", s.books.Conn.Role, archive.Name, retiredRows(want.Rows), proof.Table)
	case got.Rows != want.Rows:
		proof.Problem = fmt.Sprintf("%s should hold %s of %s, but holds %d", archive.Name, retiredRows(want.Rows), proof.Table, got.Rows)
	default:
		proof.Problem = fmt.Sprintf("%s holds %s of %s, as it should, but some of their values have changed", archive.Name, retiredRows(want.Rows), proof.Table)
	}
	if stands && archive.Kind == books.KindCopy && a.reason != "" {
		unsealed, err := a.unsealLiveRows(ctx, archive)
		if err == nil && unsealed > 0 {
			got, _, err = sumArchive(ctx, s.books.Conn, archive, content)
			proof.Found = got.Rows
			proof.Problem += fmt.Sprintf("; %d of those are live again, so their copies no longer count", unsealed)
		}
		if err != nil {
			return Proof{}, err
		}
	}
	var byRule []books.Entry
	if stands && archive.Kind == books.KindCopy && got.Rows != want.Rows {
		if byRule, err = examineCopies(ctx, s.books.Conn, &proof, entries); err != nil {
			return Proof{}, err
		}
	}
	return a.acceptIfAsked(ctx, proof, append(byRule, corrections(archive, slices.Concat(entries, byRule), got)...))
}

// examineCopies looks into an archive table that holds the wrong number of rows. It adds to the
// problem if missing rows may still be there as the copies that were made when they were marked.
// It returns the entries that put each rule's count right, if every row names a rule of the account.
func examineCopies(ctx context.Context, c *conn.Conn, proof *Proof, entries []books.Entry) (byRule []books.Entry, err error) {
	table, err := c.Catalog.Require(ctx, proof.Archive)
	if err != nil {
		return nil, err
	}
	seal, hasSeal := table.Column(sealColumn)
	rule, hasRule := table.Column(ruleColumn)
	if !hasSeal || !hasRule {
		return nil, nil
	}
	unsealed, err := c.Count(ctx, table, c.SQL.Ref(table, seal)+" IS NULL")
	if err != nil {
		return nil, err
	}
	if unsealed > 0 && proof.Found < proof.Expected {
		proof.Problem += fmt.Sprintf("; it also has %d copies from before a purge, so if it was recovered from a backup, "+
			"first set %s in those whose rows have been purged since, or no restore will take them", unsealed, sealColumn)
	}
	var named int64
	for _, name := range list.Distinct(list.Map(entries, func(e books.Entry) string { return e.Owner.Rule })) {
		rows, err := c.Count(ctx, table, conn.And(c.SQL.Ref(table, seal)+" IS NOT NULL", c.SQL.Ref(table, rule)+" = "+conn.Bind(name)))
		if err != nil {
			return nil, err
		}
		named += rows
		own := list.Filter(entries, func(e books.Entry) bool { return e.Owner.Rule == name })
		if gap := rows - total(own).Rows; gap != 0 {
			byRule = append(byRule, books.Entry{
				Event: books.Accepted, Kind: books.KindCopy, Archive: proof.Archive, Table: proof.Table, Owner: largestOwner(own), Sum: conn.Sum{Rows: gap},
			})
		}
	}
	if named != proof.Found || named == 0 {
		return nil, nil
	}
	return byRule, nil
}

func largestOwner(entries []books.Entry) books.Owner {
	return slices.MaxFunc(entries, func(a, b books.Entry) int { return cmp.Compare(a.Sum.Rows, b.Sum.Rows) }).Owner
}

// proveDetached finds a period table that someone has attached to its source. Its
// rows are live then, and a restore would take them for their own copies and delete them.
func (a *account) proveDetached(ctx context.Context, archive books.Object) (Proof, error) {
	if archive.Kind != books.KindPeriod {
		return Proof{}, nil
	}
	c, live, entries := a.source.Conn, archive.Origin.Table, a.entriesOf(archive)
	answers, err := c.Catalog.Ask(ctx, c.Catalog.About(archive.Name).Relatives)
	if err != nil || !slices.ContainsFunc(answers[0], func(row conn.Row) bool { return row.Name(0) == live }) {
		return Proof{}, err
	}
	proof := Proof{Archive: archive.Name, Table: live, Expected: total(entries).Rows, Problem: fmt.Sprintf(
		"%s has been attached to %s, so its rows are live again and the views show them twice; detach it, or accept this to keep them live", archive.Name, live)}
	return a.acceptIfAsked(ctx, proof, corrections(archive, entries, conn.Sum{}), a.source.Objects().Forget(archive)...)
}

// sumArchive sums up the retired rows of an archive, if it stands. Without content it only counts them.
func sumArchive(ctx context.Context, c *conn.Conn, o books.Object, content bool) (sum conn.Sum, stands bool, err error) {
	read := c.Catalog.Lookup
	if !content && o.Kind == books.KindPeriod {
		read = c.Catalog.Find
	}
	table, err := read(ctx, o.Name)
	if err != nil || table == nil || table.IsView {
		return sum, false, err
	}
	archive := &archiveTable{Table: table, object: o}
	if _, sealed := table.Column(sealColumn); o.Kind == books.KindCopy && !sealed {
		return sum, true, nil
	}
	if content {
		sum, err = archive.sum(ctx, c)
	} else {
		sum.Rows, err = c.Count(ctx, table, archive.retired(c.SQL))
	}
	return sum, true, err
}

// corrections returns the entries by which an archive's come to add up to got.
// Whose rows are missing is known only if all are.
func corrections(archive books.Object, entries []books.Entry, got conn.Sum) []books.Entry {
	correction := books.Entry{Kind: archive.Kind, Archive: archive.Name, Table: archive.Origin.Table, Owner: books.Owner{Root: archive.Origin.Table}}
	if got.Rows == 0 && len(entries) > 0 {
		return list.Map(entries, func(e books.Entry) books.Entry {
			correction.Event, correction.Owner, correction.Sum = books.Accepted, e.Owner, conn.Sum{}.Minus(e.Sum)
			return correction
		})
	}
	if len(entries) > 0 {
		correction.Owner = largestOwner(entries)
	}
	correction.Event, correction.Sum = books.Accepted, got.Minus(total(entries))
	return []books.Entry{correction}
}

// acceptIfAsked adds the entries that answer a problem, and the reason to the
// history, if a reason was given. Other statements commit with them.
func (a *account) acceptIfAsked(ctx context.Context, proof Proof, entries []books.Entry, others ...string) (Proof, error) {
	if a.reason == "" {
		return proof, nil
	}
	mode := map[books.Kind]Mode{books.KindCopy: ModeArchive, books.KindPeriod: ModeMove, books.KindLake: ModeOffload}[entries[0].Kind]
	attempt := Attempt{
		Token: uuid.NewString(), Rule: entries[0].Owner.Rule, Action: ActionAccept, Mode: string(mode), Table: proof.Table.String(),
		Status: Succeeded, Started: a.now, Finished: a.now, Reason: a.reason + " (" + proof.Problem + ")",
	}
	for i := range entries {
		entries[i].Attempt = attempt.Token
	}
	proof.Accepted = true
	return proof, a.add(ctx, entries, append(others, a.source.History().Enter(attempt), a.source.History().End(attempt))...)
}

// proveNames finds the tables that have retired rows and seem to live on under
// the name of a member, whose runs and views would otherwise forget those rows.
func (a *account) proveNames(ctx context.Context, rule string, f *family) (proofs []Proof, err error) {
	for _, old := range list.Distinct(list.Map(a.entries, func(e books.Entry) Name { return e.Table })) {
		entries := list.Filter(a.entries, func(e books.Entry) bool { return e.Table == old })
		dismissed := slices.ContainsFunc(entries, func(e books.Entry) bool { return e.Event == books.Accepted && e.Archive.IsZero() })
		rows := total(entries).Rows
		now, sameID := a.presentName(old, entries, rule, f)
		if rows <= 0 || dismissed || now.IsZero() {
			continue
		}
		if found, err := a.source.Conn.Catalog.Find(ctx, old); err != nil {
			return nil, err
		} else if found != nil && found.Name == old && !found.IsView && !sameID {
			continue
		}
		way := "run this in the source:" + conn.Offer(a.followRename(old, now)...)
		if a.label != "" {
			way += "and this in the target:" + conn.Offer(a.target.Objects().FollowRename(books.Origin{Database: a.label, Table: old}, now))
		}
		proof, err := a.acceptIfAsked(ctx, Proof{Table: old, Expected: rows, Problem: fmt.Sprintf(
			"%s has %d retired rows, but seems to have become %s, which would lack them; if so, %s", old, rows, now, way),
		}, []books.Entry{{Event: books.Accepted, Kind: entries[0].Kind, Table: old, Owner: entries[0].Owner}})
		if err != nil {
			return nil, err
		}
		proofs = append(proofs, proof)
	}
	return proofs, nil
}

// followRename returns the statements by which the user tells the source's books of a table's new name.
func (a *account) followRename(old, now Name) []string {
	return append(a.source.Account().FollowRename(old, now), a.source.Objects().FollowRename(books.Origin{Table: old}, now))
}

// presentName returns the member that a table outside the family has become: the
// one that has its id, or the root if the same rule worked on it.
func (a *account) presentName(old Name, entries []books.Entry, rule string, f *family) (name Name, sameID bool) {
	if indexOf(f.members, old) != outside {
		return Name{}, false
	}
	for _, kind := range []books.Kind{books.KindPeriod, books.KindCopy} {
		s := a.sideOf(kind)
		for _, o := range s.record.Of(kind, s.origin(old)) {
			if i := slices.IndexFunc(f.members, func(t *conn.Table) bool { return o.Layout != nil && o.Layout.TableID == t.ID }); i >= 0 {
				return f.members[i].Name, true
			}
		}
	}
	if slices.ContainsFunc(entries, func(e books.Entry) bool { return e.Owner.Root == old && strings.EqualFold(e.Owner.Rule, rule) }) {
		return f.root().Name, false
	}
	return Name{}, false
}

func retiredRows(n int64) string {
	if n == 1 {
		return "1 retired row"
	}
	return fmt.Sprintf("%d retired rows", n)
}
