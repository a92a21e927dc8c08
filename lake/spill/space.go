// Package spill holds working data that may outgrow memory.
//
// A Space keeps pages in memory until its budget is spent, and the rest in one
// temporary file that is gone when the Space closes or the process dies. Pages
// read back from that file are checked against a checksum kept in memory.
package spill

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// Space stores the pages of any number of Logs. It is safe for concurrent use.
type Space struct {
	freeBytes atomic.Int64 // what is left of the memory budget
	fileBytes atomic.Int64

	buffers sync.Pool // of *[pageBytes]byte, for pages of which only a part is wanted

	create   sync.Once
	file     *os.File
	fileErr  error
	unlinked bool
}

// NewSpace returns a Space that keeps up to memoryBytes in memory.
func NewSpace(memoryBytes int64) *Space {
	s := &Space{buffers: sync.Pool{New: func() any { return new([pageBytes]byte) }}}
	s.freeBytes.Store(memoryBytes)
	return s
}

// Spilled returns how many bytes went to the temporary file.
func (s *Space) Spilled() int64 { return s.fileBytes.Load() }

// Close removes the temporary file. The Space's Logs must not be used again.
func (s *Space) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}

// page is a run of bytes, either in memory or in the temporary file.
type page struct {
	memory []byte
	offset int64
	sum    uint64
}

// put stores data. If the page's memory is set, the page has taken data over.
func (s *Space) put(data []byte) (page, error) {
	size := int64(len(data))
	if s.freeBytes.Add(-size) >= 0 {
		return page{memory: data}, nil
	}
	s.freeBytes.Add(size)

	s.create.Do(func() {
		if s.file, s.fileErr = os.CreateTemp("", "lakearchive-*.spill"); s.fileErr == nil {
			s.unlinked = os.Remove(s.file.Name()) == nil // Windows refuses while the file is open
		}
	})
	if s.fileErr != nil {
		return page{}, diskError(s.fileErr)
	}
	p := page{offset: s.fileBytes.Add(size) - size, sum: xxh3.Hash(data)}
	if _, err := s.file.WriteAt(data, p.offset); err != nil {
		return page{}, diskError(err)
	}
	return p, nil
}

// get reads a page of the temporary file into dst, which has its length.
func (s *Space) get(p page, dst []byte) error {
	if _, err := s.file.ReadAt(dst, p.offset); err != nil {
		return diskError(err)
	}
	if xxh3.Hash(dst) != p.sum {
		return diskError(errors.New("it no longer holds what was written"))
	}
	return nil
}

func diskError(err error) error {
	return fmt.Errorf("use a temporary file: %w; point TMPDIR (TMP on Windows) at a sound disk with free space", err)
}
