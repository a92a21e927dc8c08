package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"github.com/lakearchive/lakearchive/lake"
)

const maxRecordBytes = 64 << 10

// record is what is remembered of a job between its runs.
type record struct {
	Job string `json:"job"`
	// Revision tells the newest of several copies without trusting any clock.
	Revision int64     `json:"revision"`
	Started  time.Time `json:"started,omitzero"`
	// Ended is zero while a run is going, and after one that died.
	Ended time.Time `json:"ended,omitzero"`
	// Failing is set from when a failure was announced until its recovery was.
	Failing bool `json:"failing"`
	// Mended says that the announced failure has ended outside the job, so that the next one is news.
	Mended bool `json:"mended,omitempty"`

	subject string
}

// lastActive is the time up to which the job's firings are dealt with.
func (r record) lastActive() time.Time { return latest(r.Started, r.Ended) }

// death is an error if the last run never ended. Only the holder of the job's lock can tell.
func (r record) death() error {
	if r.Started.IsZero() || !r.Ended.IsZero() {
		return nil
	}
	return fmt.Errorf("the run of %s ended without reporting back, as when it is killed or runs out of memory; "+
		"it may have retired rows by then, and the next run finishes its work",
		r.Started.UTC().Format("2006-01-02 15:04 UTC"))
}

// places are the stores that each keep a copy of every record. There are
// several because no one of them will do: a hosted agent loses its disk after
// each run, and the lake may be the very thing that is down.
type places []lake.Store

// fileName does not spell out the job, whose name the user chose.
func fileName(job, subject, extension string) string {
	return fmt.Sprintf("_lakearchive/schedule-%08x.%s", crc32.ChecksumIEEE([]byte(job+subject)), extension)
}

// newest returns the latest of known and the copies that can be read.
func (p places) newest(ctx context.Context, known record) (record, error) {
	var errs []error
	for _, st := range p {
		stored := record{subject: known.subject}
		data, _, err := lake.ReadFile(ctx, st, fileName(known.Job, known.subject, "json"), maxRecordBytes)
		if err == nil {
			err = json.Unmarshal(data, &stored)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			errs = append(errs, fmt.Errorf("read the schedule's record of %s: %w", known.Job, err))
		case stored.Job == known.Job && stored.Revision > known.Revision:
			known = stored
		}
	}
	return known, errors.Join(errs...)
}

// save writes r wherever it can.
func (p places) save(ctx context.Context, r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	var errs []error
	for _, st := range p {
		if _, err := lake.WriteFile(ctx, st, lake.Target{Name: fileName(r.Job, r.subject, "json"), Prev: lake.AnyVersion}, data); err != nil {
			errs = append(errs, fmt.Errorf("write the schedule's record of %s: %w", r.Job, err))
		}
	}
	return errors.Join(errs...)
}

// lock takes the job's lock wherever it can. If another process holds one, the
// error matches lake.ErrLocked. Call release whatever the error.
func (p places) lock(ctx context.Context, job Job) (release func() error, err error) {
	var held []lake.Lock
	var errs []error
	for _, st := range p {
		lock, err := st.Lock(ctx, fileName(job.Name, job.Subject, "lock"), 0)
		if err != nil {
			errs = append(errs, fmt.Errorf("lock the schedule of %s: %w", job.Name, err))
			continue
		}
		held = append(held, lock)
	}
	return func() error {
		var errs []error
		for _, lock := range held {
			errs = append(errs, lock.Release(context.WithoutCancel(ctx)))
		}
		return errors.Join(errs...)
	}, errors.Join(errs...)
}
