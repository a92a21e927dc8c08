package entity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
)

// Each run writes its record to history/<run>.json. Once there are many, they
// are rolled up into history/until-<run>.jsonl, which has one record on each line.
const (
	recordSuffix, rollUpSuffix = ".json", ".jsonl"

	maxRecordBytes, maxRecordItems = 16 << 20, 100_000
	maxRollUpBytes, maxRollUpLines = 64 << 20, 250_000

	// From the run numbered firstRollUp on, one in every rollUpEvery rolls up.
	firstRollUp, rollUpEvery = 64, 8
	// A roll-up takes in an earlier one unless that is rollUpGrowth times as large,
	// so there are few, and no record is rewritten often.
	rollUpGrowth   = 16
	fullRollUp     = 8 << 20
	mostRolledOnce = maxRollUpBytes / 2
)

// DamagedHistoryError names the files of history that could not be read.
type DamagedHistoryError struct {
	Entity string
	Files  []lake.Entry
	Errs   []error
}

func (e *DamagedHistoryError) Error() string {
	return fmt.Sprintf("%v; put back a good copy; %s", e.Errs[0], AcceptLossAdvice(e.Entity))
}

func (e *DamagedHistoryError) Unwrap() error { return ErrDamaged }

// writeRecord adds a record to history. The first record of a run stands.
func writeRecord(ctx context.Context, st lake.Store, l Layout, record Record) error {
	if record.Status == Failed {
		record = record.uncommitted()
	}
	err := writeRecords(ctx, st, lake.Target{Name: l.History() + "/" + record.Run + recordSuffix}, []Record{record})
	if errors.Is(err, lake.ErrConflict) {
		return nil
	}
	return err
}

func writeRecords(ctx context.Context, st lake.Store, to lake.Target, records []Record) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, record := range records {
		if err := encoder.Encode(record); err != nil {
			return fmt.Errorf("encode run %s: %w", record.Run, err)
		}
	}
	_, err := lake.WriteFile(ctx, st, to, lines.Bytes())
	return err
}

// readRecords reads one file of history.
func readRecords(ctx context.Context, st lake.Reader, name string) ([]Record, error) {
	limit := int64(maxRecordBytes)
	if extension(name) == rollUpSuffix {
		limit = maxRollUpBytes
	}
	data, _, err := readDocument(ctx, st, name, limit)
	if err != nil {
		return nil, err
	}
	lines := [][]byte{data}
	if extension(name) == rollUpSuffix {
		if bytes.Count(data, []byte("\n")) > maxRollUpLines || countItems(data, maxStateItems) > maxStateItems {
			return nil, damagedf("%s is damaged: it has far more entries than any real one", name)
		}
		lines = bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	}
	records := make([]Record, len(lines))
	for i, line := range lines {
		err := decodeBounded(line, maxRecordItems, &records[i])
		if err == nil && !validName(records[i].Run) {
			err = errors.New("it names no run")
		}
		if err != nil {
			return nil, damagedf("%s is damaged: %w", name, err)
		}
	}
	return records, nil
}

// listHistory returns the files of history, each kind oldest first.
func listHistory(ctx context.Context, st lake.Reader, l Layout) (rollUps, singles []lake.Entry, err error) {
	entries, err := lake.ListAll(ctx, st, l.History()+"/")
	for _, e := range entries {
		switch {
		case isHidden(path.Base(e.Name)):
		case extension(e.Name) == rollUpSuffix:
			rollUps = append(rollUps, e)
		case extension(e.Name) == recordSuffix:
			singles = append(singles, e)
		}
	}
	return rollUps, singles, err
}

// readHistoryFiles returns the records of the files that can be read, and adds
// the others to damage.
func readHistoryFiles(ctx context.Context, st lake.Reader, files []lake.Entry, damage *DamagedHistoryError) ([]Record, error) {
	records, errs := make([][]Record, len(files)), make([]error, len(files))
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		records[i], errs[i] = readRecords(ctx, st, files[i].Name)
		if errors.Is(errs[i], ErrDamaged) {
			return nil
		}
		return errs[i]
	})
	for i, e := range files {
		if errors.Is(errs[i], ErrDamaged) {
			damage.Files, damage.Errs = append(damage.Files, e), append(damage.Errs, errs[i])
		}
	}
	return slices.Concat(records...), err
}

// inOrder sorts records, and keeps one of each run: a roll-up that was cut short
// leaves two.
func inOrder(records []Record) []Record {
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Or(a.Start.Compare(b.Start), strings.Compare(a.Run, b.Run)) })
	return slices.CompactFunc(records, func(a, b Record) bool { return a.Run == b.Run })
}

// readHistory reads records from the newest back until it has enough, and returns
// them oldest first. With a [*DamagedHistoryError] it returns the sound ones.
func readHistory(ctx context.Context, st lake.Reader, l Layout, enough func([]Record) bool) (records []Record, err error) {
	// A roll-up may take files away meanwhile.
	for range loadTries {
		if records, err = readHistoryOnce(ctx, st, l, enough); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return records, err
}

func readHistoryOnce(ctx context.Context, st lake.Reader, l Layout, enough func([]Record) bool) ([]Record, error) {
	rollUps, singles, err := listHistory(ctx, st, l)
	if err != nil {
		return nil, err
	}
	var records []Record
	files, damage := slices.Concat(rollUps, singles), &DamagedHistoryError{Entity: l.Name()}
	for batch := 24; len(files) > 0 && !enough(records); batch *= 2 {
		// Roll-ups are large, so they are read one at a time.
		from := min(max(len(files)-batch, len(rollUps)), len(files)-1)
		more, err := readHistoryFiles(ctx, st, files[from:], damage)
		if err != nil {
			return nil, err
		}
		records, files, batch = inOrder(append(more, records...)), files[:from], min(batch, 1<<16)
	}
	if len(damage.Files) > 0 {
		return records, damage
	}
	return records, nil
}

// ReadRecord returns one run's record from history. The error matches
// [fs.ErrNotExist] if there is none.
func ReadRecord(ctx context.Context, st lake.Reader, name, run string) (Record, error) {
	if !validName(run) {
		return Record{}, lake.Invalidf("%q cannot be the name of a run", run)
	}
	l, isWanted := LayoutOf(name), func(r Record) bool { return r.Run == run }
	records, err := readRecords(ctx, st, l.History()+"/"+run+recordSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		records, err = readHistory(ctx, st, l, func(records []Record) bool { return slices.ContainsFunc(records, isWanted) })
	}
	if at := slices.IndexFunc(records, isWanted); at >= 0 {
		return records[at], nil
	}
	return Record{}, cmp.Or(err, fmt.Errorf("find run %s in %s: %w", run, l.History(), fs.ErrNotExist))
}

// LastCounting returns the newest record in which the count of that name is above
// zero, or the zero Record if there is none. It passes over damaged records.
func LastCounting(ctx context.Context, st lake.Reader, name, count string) (Record, error) {
	isWanted := func(r Record) bool { return r.Counts[count] > 0 }
	records, err := readHistory(ctx, st, LayoutOf(name), func(records []Record) bool { return slices.ContainsFunc(records, isWanted) })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return Record{}, err
	}
	for _, record := range slices.Backward(records) {
		if isWanted(record) {
			return record, nil
		}
	}
	return Record{}, nil
}

// History returns the entity's last attempts, oldest first, or all of them if
// limit is 0. One that is running or has died is among them.
func History(ctx context.Context, st lake.Reader, name string, limit int) ([]Record, error) {
	// The state comes first: an attempt leaves it only after it is in history.
	found, err := readNewestState(ctx, st, LayoutOf(name))
	if err != nil {
		return nil, err
	}
	return (&Snapshot{Layout: LayoutOf(name), State: found.State}).History(ctx, st, limit)
}

// History is like the function [History], for a state that has been read. With a
// [*DamagedHistoryError] it returns the sound records.
func (s *Snapshot) History(ctx context.Context, st lake.Reader, limit int) (records []Record, err error) {
	attempts, locked := s.State.Attempts, false
	if len(attempts) > 0 {
		if locked, err = st.Locked(ctx, s.Layout.Lock()); err != nil {
			return nil, err
		}
	}
	records, err = readHistory(ctx, st, s.Layout, func(records []Record) bool { return limit > 0 && len(records) >= limit })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	for i, a := range attempts {
		switch {
		case locked && i == len(attempts)-1:
			a.Status = Running
		case s.State.Pending != nil && s.State.Pending.Run == a.Run:
			a.Status = Unfinished
		default:
			a = a.uncommitted()
		}
		records = append(records, a) // after its record in history, which then stands
	}
	records = inOrder(records)
	if limit > 0 {
		records = records[max(0, len(records)-limit):]
	}
	return records, err
}

// rollUpHistory keeps the files of history few. The run has ended, so a failure
// is only a warning, and a later run tries again.
func (r *lockedRun) rollUpHistory(ctx context.Context) {
	if r.state.Epoch < firstRollUp || r.state.Epoch%rollUpEvery != 0 {
		return
	}
	if err := r.rollUp(ctx); err != nil {
		r.Warn(fmt.Sprintf("history was not rolled up: %v", err))
	}
}

// rollUp deletes a file only after another holds its records.
func (r *lockedRun) rollUp(ctx context.Context) error {
	rollUps, singles, err := listHistory(ctx, r.st, r.layout)
	if err != nil {
		return err
	}
	var (
		files []lake.Entry
		size  int64
	)
	for _, e := range singles {
		if !strings.Contains(e.Name, r.ID) && size+e.Size <= mostRolledOnce {
			files, size = append(files, e), size+e.Size
		}
	}
	for _, e := range slices.Backward(rollUps) {
		if e.Size >= min(fullRollUp, size*rollUpGrowth) || size+e.Size > mostRolledOnce {
			break
		}
		files, size = append(files, e), size+e.Size
	}
	var damage DamagedHistoryError
	records, err := readHistoryFiles(ctx, r.st, files, &damage)
	if err != nil || len(records) == 0 {
		return err
	}
	if err := writeRecords(ctx, r.st, lake.Target{Name: r.layout.History() + "/until-" + r.ID + rollUpSuffix}, inOrder(records)); err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(e lake.Entry) bool { return slices.Contains(damage.Files, e) })
	return work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		return r.st.Delete(ctx, files[i].Name, files[i].Version)
	})
}
