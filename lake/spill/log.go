package spill

import (
	"io"
	"slices"
	"unsafe"
)

const pageBytes = 32 << 10

// Log is an append-only run of bytes in a Space. Writes must not overlap with
// any other call. Reads may overlap with each other.
type Log struct {
	space *Space
	size  int64
	pages []page // each of pageBytes, but for the last one of a sealed Log
	tail  []byte
}

// NewLog returns an empty Log.
func (s *Space) NewLog() *Log { return &Log{space: s} }

// Size returns how many bytes were written.
func (l *Log) Size() int64 { return l.size }

// Write appends data. After an error the Log is of no more use.
func (l *Log) Write(data []byte) (int, error) {
	l.size += int64(len(data))
	for rest := data; len(rest) > 0; {
		n := min(len(rest), pageBytes-len(l.tail))
		if need := len(l.tail) + n; need > cap(l.tail) {
			l.tail = append(make([]byte, 0, min(4*need, pageBytes)), l.tail...)
		}
		l.tail, rest = append(l.tail, rest[:n]...), rest[n:]
		if len(l.tail) < pageBytes {
			continue
		}
		p, err := l.space.put(l.tail)
		if err != nil {
			return 0, err
		}
		l.pages, l.tail = append(l.pages, p), l.tail[:0]
		if p.memory != nil {
			l.tail = make([]byte, 0, pageBytes)
		}
	}
	return len(data), nil
}

// Seal ends the writing, so that the last part of the Log can leave memory too.
func (l *Log) Seal() error {
	if len(l.tail) == 0 {
		return nil
	}
	p, err := l.space.put(slices.Clone(l.tail))
	l.pages, l.tail = append(l.pages, p), nil
	return err
}

// ReadAt implements io.ReaderAt.
func (l *Log) ReadAt(dst []byte, offset int64) (int, error) {
	for done := 0; done < len(dst); {
		at := offset + int64(done)
		if at >= l.size {
			return done, io.EOF
		}
		index, skip := int(at/pageBytes), int(at%pageBytes)
		length := int(min(pageBytes, l.size-int64(index)*pageBytes))
		switch {
		case index == len(l.pages):
			done += copy(dst[done:], l.tail[skip:])
		case l.pages[index].memory != nil:
			done += copy(dst[done:], l.pages[index].memory[skip:])
		case skip == 0 && len(dst)-done >= length:
			if err := l.space.get(l.pages[index], dst[done:done+length]); err != nil {
				return done, err
			}
			done += length
		default:
			whole := l.space.buffers.Get().(*[pageBytes]byte)
			if err := l.space.get(l.pages[index], whole[:length]); err != nil {
				return done, err
			}
			done += copy(dst[done:], whole[skip:length])
			l.space.buffers.Put(whole)
		}
	}
	return len(dst), nil
}

// Free empties the Log and gives its memory back to the Space.
func (l *Log) Free() {
	for _, p := range l.pages {
		l.space.freeBytes.Add(int64(len(p.memory)))
	}
	l.pages, l.tail, l.size = nil, nil, 0
}

// List is a Log of values. T must hold no pointers.
type List[T any] struct{ log Log }

// NewList returns an empty List.
func NewList[T any](s *Space) *List[T] { return &List[T]{log: Log{space: s}} }

// Len returns how many values were appended.
func (l *List[T]) Len() int {
	var value T
	return int(l.log.Size() / int64(unsafe.Sizeof(value)))
}

// Append adds values at the end.
func (l *List[T]) Append(values ...T) error {
	data, log := bytesOf(values), &l.log
	if len(log.tail)+len(data) < cap(log.tail) {
		log.tail, log.size = append(log.tail, data...), log.size+int64(len(data))
		return nil
	}
	_, err := log.Write(data)
	return err
}

// Load returns every value, in buffer if that is large enough.
func (l *List[T]) Load(buffer []T) ([]T, error) {
	buffer = sized(buffer, l.Len())
	_, err := l.log.ReadAt(bytesOf(buffer), 0)
	return buffer, err
}

// Free empties the List and gives its memory back to the Space.
func (l *List[T]) Free() { l.log.Free() }

func sized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n, n+n/8)
	}
	return buffer[:n]
}

// bytesOf views values as bytes. They never leave this process, so their
// layout in memory is all the format they need.
func bytesOf[T any](values []T) []byte {
	if len(values) == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0]))) //nolint:gosec // see above
}
