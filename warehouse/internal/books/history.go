package books

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Status is how an attempt stands.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Canceled  Status = "canceled"
	// Skipped means that there was nothing to do.
	Skipped Status = "skipped"
)

// Action is what an attempt set out to do.
type Action string

// The actions.
const (
	ActionRun     Action = "run"
	ActionPurge   Action = "purge"
	ActionRestore Action = "restore"
	// ActionAccept accepts that an archive differs from the account.
	ActionAccept Action = "accept-loss"
)

const diedMessage = "the run ended without reporting back; its finished batches stand"

// Totals count rows, children included.
type Totals struct {
	// Retired rows were moved, archived, marked or deleted, as the mode has it.
	Retired  int64 `json:"retired"`
	Purged   int64 `json:"purged"`
	Restored int64 `json:"restored"`
	Held     int64 `json:"held"`
}

// Attempt is one entry of the history.
type Attempt struct {
	ID        int64     `json:"id"`
	Rule      string    `json:"rule"`
	Action    Action    `json:"action"`
	Mode      string    `json:"mode"`
	Table     string    `json:"table"`
	Cutoff    time.Time `json:"cutoff,omitzero"`
	Scheduled bool      `json:"scheduled"`
	Status    Status    `json:"status"`
	Started   time.Time `json:"started"`
	// Finished is zero for an attempt that is running or that died.
	Finished time.Time `json:"finished,omitzero"`
	Batches  int64     `json:"batches"`
	Rows     Totals    `json:"rows"`
	Error    string    `json:"error,omitempty"`
	// Reason is why a loss was accepted, and what was lost.
	Reason string `json:"reason,omitempty"`

	// Token names the lock that the attempt holds for as long as it lives.
	Token string `json:"-"`
}

// Filter chooses attempts. The zero Filter takes all of them.
type Filter struct {
	Rules         []string
	OnlyScheduled bool
	Limit         int
}

// History is the table of attempts.
type History struct{ books Books }

// List returns attempts, newest first. One that died is returned as failed.
func (h History) List(ctx context.Context, filter Filter) ([]Attempt, error) {
	dead, err := h.dead(ctx)
	if err != nil {
		return nil, err
	}
	var conditions []string
	if len(filter.Rules) > 0 {
		conditions = append(conditions, conn.Or(list.Map(filter.Rules, isRule)...))
	}
	if filter.OnlyScheduled {
		conditions = append(conditions, "scheduled = "+h.books.Conn.SQL.BindBool(true))
	}
	attempts, err := h.read(ctx, conn.And(conditions...), filter.Limit)
	for i, attempt := range attempts {
		if attempt.Status == Running && slices.Contains(dead, attempt.Token) {
			attempts[i].Status, attempts[i].Error = Failed, diedMessage
		}
	}
	return attempts, err
}

func isRule(name string) string { return "LOWER(rule_name) = LOWER(" + conn.Bind(name) + ")" }

func (h History) read(ctx context.Context, where string, limit int) ([]Attempt, error) {
	if h.books.Format == 0 {
		return nil, nil
	}
	query := "SELECT id, token, rule_name, action, mode, source_table, cutoff, scheduled, status, started_at, finished_at, " +
		"batches, rows_retired, rows_purged, rows_restored, rows_held, message FROM " + h.books.name("history") + " WHERE " + where + " ORDER BY id DESC"
	if limit > 0 {
		query += fmt.Sprintf(" OFFSET 0 ROWS FETCH NEXT %d ROWS ONLY", limit)
	}
	rows, err := h.books.Conn.Query(ctx, query)
	return list.Map(rows, func(row conn.Row) Attempt {
		a := Attempt{
			ID: row.Int(0), Token: row[1], Rule: row[2], Action: Action(row[3]), Mode: row[4], Table: row[5],
			Cutoff: row.Time(6), Scheduled: row.Bool(7), Status: Status(row[8]), Started: row.Time(9), Finished: row.Time(10),
			Batches: row.Int(11), Rows: Totals{Retired: row.Int(12), Purged: row.Int(13), Restored: row.Int(14), Held: row.Int(15)},
			Error: row[16],
		}
		if a.Action == ActionAccept {
			a.Reason, a.Error = a.Error, ""
		}
		return a
	}), conn.Wrap(err, "read "+table("history").String())
}

// dead returns the tokens of the running attempts whose lock nobody holds.
func (h History) dead(ctx context.Context) ([]string, error) {
	running, err := h.read(ctx, "status = "+conn.Bind(string(Running)), 0)
	if err != nil {
		return nil, err
	}
	locks := h.books.Conn.Locks
	var dead []string
	for _, attempt := range list.Filter(running, func(a Attempt) bool { return !locks.IsHeld(a.Token) }) {
		alive, err := locks.IsTaken(ctx, attempt.Token)
		if err != nil {
			return nil, err
		}
		if !alive {
			dead = append(dead, attempt.Token)
		}
	}
	return dead, nil
}

// FailDead records as failed the attempts that died without reporting back.
func (h History) FailDead(ctx context.Context) error {
	dead, err := h.dead(ctx)
	if err != nil {
		return err
	}
	return h.books.Conn.Exec(ctx, list.Map(dead, func(token string) string {
		return fmt.Sprintf("UPDATE %s SET status = %s, message = %s WHERE token = %s AND status = %s",
			h.books.name("history"), conn.Bind(string(Failed)), conn.Bind(diedMessage), conn.Bind(token), conn.Bind(string(Running)))
	})...)
}

// LastRunFailed reports whether the rule's last run ended with an error. One
// that died reported none, and only needs finishing.
func (h History) LastRunFailed(ctx context.Context, rule string) (bool, error) {
	last, err := h.read(ctx, conn.And(isRule(rule), "action = "+conn.Bind(string(ActionRun))), 1)
	return len(last) == 1 && last[0].Status == Failed && !last[0].Finished.IsZero(), err
}

// HasRetiredRows reports whether any attempt of a rule has retired rows.
func (h History) HasRetiredRows(ctx context.Context, rule string) (bool, error) {
	found, err := h.read(ctx, conn.And(isRule(rule), "rows_retired > 0"), 1)
	return len(found) > 0, err
}

// LatestCutoff returns the latest cutoff by which a mode has retired rows of a table, or least if none was later.
func (h History) LatestCutoff(ctx context.Context, table conn.Name, mode string, least time.Time) (time.Time, error) {
	later, err := h.read(ctx, conn.And("source_table = "+conn.Bind(table.String()), "mode = "+conn.Bind(mode), "rows_retired > 0", "cutoff > "+conn.BindDay(least)), 0)
	return slices.MaxFunc(append(list.Map(later, func(a Attempt) time.Time { return a.Cutoff }), least), time.Time.Compare), err
}

// Enter returns the statement that adds a running attempt, unless it is there already.
func (h History) Enter(a Attempt) string {
	q, name := h.books.Conn.SQL, h.books.name("history")
	values := append(list.Map([]string{a.Token, a.Rule, string(a.Action), a.Mode, a.Table, string(Running)}, conn.Bind),
		q.BindBool(a.Scheduled), q.BindTime(a.Started, q.OwnColumn("", conn.Instant())))
	return fmt.Sprintf("INSERT INTO %s (token, rule_name, action, mode, source_table, status, scheduled, started_at, "+
		"batches, rows_retired, rows_purged, rows_restored, rows_held) SELECT %s, 0, 0, 0, 0, 0 WHERE NOT %s",
		name, strings.Join(values, ", "), conn.Exists(name, "token = "+conn.Bind(a.Token)))
}

// rowValues matches an error from where it starts to quote the values of a row, as in (id) = (4) or Key (id)=(4).
// It takes all the rest, since a value can hold any sign that might end it.
var rowValues = regexp.MustCompile(`(?s)(\) ?= ?|key value is |Truncated value: |different, such as key )\S.*`)

// amend updates an attempt's status and cutoff, and whatever else is assigned.
func (h History) amend(a Attempt, assignments ...string) string {
	// The history is kept for good, and would outlast the erasure of a row.
	a.Error = rowValues.ReplaceAllString(a.Error, "${1}...")
	// A server's message can quote a value that its own text type cannot hold.
	message := strings.ToValidUTF8(strings.ReplaceAll(a.Error+a.Reason, "\x00", ""), "?")
	assignments = append(assignments, "status = "+conn.Bind(string(a.Status)), "message = NULLIF("+conn.Bind(message)+", '')")
	if !a.Cutoff.IsZero() {
		assignments = append(assignments, "cutoff = "+conn.BindDay(a.Cutoff))
	}
	return "UPDATE " + h.books.name("history") + " SET " + strings.Join(assignments, ", ") + " WHERE token = " + conn.Bind(a.Token)
}

// CountBatch returns the statement that stores an attempt's counts. It belongs
// in the batch's transaction, and locks the attempt's row until that ends.
func (h History) CountBatch(a Attempt) string {
	return h.amend(a, "batches = "+conn.BindInt(a.Batches), "rows_retired = "+conn.BindInt(a.Rows.Retired),
		"rows_purged = "+conn.BindInt(a.Rows.Purged), "rows_restored = "+conn.BindInt(a.Rows.Restored))
}

// AddRetired returns the statement that counts rows for an attempt that died before it could.
func (h History) AddRetired(token string, rows int64) string {
	return "UPDATE " + h.books.name("history") + " SET rows_retired = rows_retired + " + conn.BindInt(rows) + " WHERE token = " + conn.Bind(token)
}

// AwaitBatches waits until any commit of an attempt that is under way has ended,
// and returns how many batches it has committed.
func (h History) AwaitBatches(ctx context.Context, token string) (int64, error) {
	d := h.books.Conn.Dialect
	rows, err := h.books.Conn.Query(ctx, conn.Words("SELECT batches FROM", h.books.name("history"), d.RowLock, "WHERE token =", conn.Bind(token), d.LockClause))
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0].Int(0), nil
}

// End returns the statement that stores how an attempt ended.
func (h History) End(a Attempt) string {
	q := h.books.Conn.SQL
	return h.amend(a, "finished_at = "+q.BindTime(a.Finished, q.OwnColumn("", conn.Instant())), "rows_held = "+conn.BindInt(a.Rows.Held))
}
