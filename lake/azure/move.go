package azure

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/lakearchive/lakearchive/internal/backoff"
	"github.com/lakearchive/lakearchive/lake"
)

const copyTries = 3

// errCopyFailed reports a copy that the service began and did not finish.
var errCopyFailed = errors.New("the service did not finish the copy; the source is intact, so run again")

// move is one call of Move or Copy.
type move struct {
	store          *Store
	from           lake.Entry
	to             lake.Target
	source, target string
	tier           *blob.AccessTier
	keepSource     bool
}

// Move implements lake.Store. The tier belongs here and not on the Put of a
// staged file: a cool file that is copied and deleted bills a retrieval and 30
// days of storage.
func (s *Store) Move(ctx context.Context, from lake.Entry, to lake.Target) (lake.Entry, error) {
	entry, err := (&move{store: s, from: from, to: to}).run(ctx)
	return entry, s.client.explain("move", from.Name+" to "+to.Name, err)
}

// Copy implements lake.Store, by a copy inside the service.
func (s *Store) Copy(ctx context.Context, from lake.Entry, to lake.Target) (lake.Entry, error) {
	entry, err := (&move{store: s, from: from, to: to, keepSource: true}).run(ctx)
	return entry, s.client.explain("copy", from.Name+" to "+to.Name, err)
}

func (m *move) run(ctx context.Context) (_ lake.Entry, err error) {
	s := m.store
	if m.source, err = s.client.key(m.from.Name); err != nil {
		return lake.Entry{}, err
	}
	if m.target, err = s.client.key(m.to.Name); err != nil {
		return lake.Entry{}, err
	}
	tier, err := s.account.accessTier(ctx, m.to.Tier)
	if err != nil {
		return lake.Entry{}, err
	}
	if etagOf(m.from.Version) == nil {
		if m.from, err = m.checkSource(ctx); err != nil {
			return lake.Entry{}, err
		}
	}
	hierarchical, err := s.account.isHierarchical(ctx)
	if err != nil {
		return lake.Entry{}, err
	}
	return s.account.withTier(tier, func(tier *blob.AccessTier) (lake.Entry, error) {
		m.tier = tier
		if !m.keepSource && hierarchical && canRename(m.source) && canRename(m.target) {
			if entry, err := m.rename(ctx); !errors.Is(err, errNoRename) {
				return entry, err
			}
		}
		return m.copy(ctx)
	})
}

// checkSource describes the source, which must be there and at its version.
func (m *move) checkSource(ctx context.Context) (lake.Entry, error) {
	now, err := m.store.client.stat(ctx, m.source)
	if err == nil && !matches(now.entry.Version, m.from.Version) {
		err = lake.ErrConflict
	}
	return now.entry, err
}

// mark is the same for every copy of this content, whichever run makes it.
func (m *move) mark() string {
	sum := sha256.Sum256([]byte(m.source + "\x00" + string(m.from.Version)))
	return fmt.Sprintf("%x", sum[:16])
}

func (m *move) copy(ctx context.Context) (lake.Entry, error) {
	prev := m.to.Prev
	for tries := 1; ; tries++ {
		entry, err := m.copyOnce(ctx, prev)
		switch {
		case err == nil:
			return m.forgetSource(ctx, entry)
		case !errors.Is(err, errCopyFailed):
			return lake.Entry{}, err
		}
		// A failed copy leaves an empty blob, which would break the lake's readers.
		if deleteErr := m.store.client.delete(ctx, m.target, entry.Version); deleteErr != nil {
			return lake.Entry{}, deleteErr
		}
		if tries == copyTries {
			return lake.Entry{}, err
		}
		prev = lake.Absent
	}
}

// copyOnce returns the target's entry with errCopyFailed too.
func (m *move) copyOnce(ctx context.Context, prev lake.Version) (lake.Entry, error) {
	s := m.store
	resp, err := s.client.blobs.NewBlobClient(m.target).StartCopyFromURL(ctx, s.client.blobs.NewBlobClient(m.source).URL(), &blob.StartCopyFromURLOptions{
		Metadata:                       map[string]*string{markKey: new(m.mark())},
		Tier:                           m.tier,
		SourceModifiedAccessConditions: &blob.SourceModifiedAccessConditions{SourceIfMatch: etagOf(m.from.Version)},
		AccessConditions:               s.client.writeConditions(m.target, prev),
	})
	switch {
	case err == nil && value(resp.CopyStatus) == blob.CopyStatusTypeSuccess:
		return lake.Entry{Name: m.to.Name, Size: m.from.Size, Version: versionOf(resp.ETag), Modified: value(resp.LastModified)}, nil
	case err != nil && !isConflict(err):
		return lake.Entry{}, err
	}
	return m.await(ctx)
}

// await follows this move's copy to its end, whichever try or run started it.
func (m *move) await(ctx context.Context) (lake.Entry, error) {
	s := m.store
	progress, progressAt := "", time.Now()
	polls := backoff.Policy{FirstPause: s.client.options.RetryDelay / 4, MaxPause: 8 * s.client.options.RetryDelay}
	for tries := 1; ; tries++ {
		now, err := s.client.stat(ctx, m.target)
		if err != nil && !isMissing(err) {
			return lake.Entry{}, err
		}
		if now.mark() != m.mark() {
			// A missing source can fail the version condition too.
			if _, err := m.checkSource(ctx); err != nil {
				return lake.Entry{}, err
			}
			return lake.Entry{}, lake.ErrConflict
		}
		switch value(now.CopyStatus) {
		case blob.CopyStatusTypePending:
		case blob.CopyStatusTypeFailed, blob.CopyStatusTypeAborted:
			return now.entry, errCopyFailed
		default:
			if now.entry.Size != m.from.Size {
				return lake.Entry{}, fmt.Errorf("the copy has %d bytes and the source %d", now.entry.Size, m.from.Size)
			}
			return now.entry, nil
		}
		if value(now.CopyProgress) != progress {
			progress, progressAt = value(now.CopyProgress), time.Now()
		}
		if time.Since(progressAt) > s.client.options.CopyTimeout {
			_, err = s.client.blobs.NewBlobClient(m.target).AbortCopyFromURL(ctx, value(now.CopyID), nil)
			if err != nil && !hasCode(err, "NoPendingCopyOperation") {
				return lake.Entry{}, err
			}
		}
		if err := backoff.Sleep(ctx, polls.Pause(tries)); err != nil {
			return lake.Entry{}, err
		}
	}
}

// forgetSource clears the copy's record of its source URL if that held a SAS.
// Everyone who may read a blob can read the record, until its properties are set.
func (m *move) forgetSource(ctx context.Context, copied lake.Entry) (lake.Entry, error) {
	s := m.store
	if s.client.signIn.method != bySAS {
		return copied, nil
	}
	resp, err := s.client.blobs.NewBlobClient(m.target).SetHTTPHeaders(ctx, *headersFor(m.target), &blob.SetHTTPHeadersOptions{
		AccessConditions: s.client.writeConditions(m.target, copied.Version),
	})
	switch {
	case isConflict(err):
		return m.await(ctx)
	case err != nil:
		return lake.Entry{}, err
	}
	copied.Version, copied.Modified = versionOf(resp.ETag), value(resp.LastModified)
	return copied, nil
}

// Delete implements lake.Store.
func (s *Store) Delete(ctx context.Context, name string, v lake.Version) error {
	key, err := s.client.key(name)
	if err == nil {
		err = s.client.delete(ctx, key, v)
	}
	return s.client.explain("delete", name, err)
}
