package entity

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/lakearchive/lakearchive/lake"
)

// readDocument reads one of our JSON files. One over maxBytes counts as damaged,
// and its entry is returned all the same.
func readDocument(ctx context.Context, st lake.Reader, name string, maxBytes int64) ([]byte, lake.Entry, error) {
	body, entry, err := st.Get(ctx, name, lake.AnyVersion, lake.Range{})
	if err != nil {
		return nil, lake.Entry{}, err
	}
	defer body.Close()
	if entry.Size > maxBytes {
		return nil, entry, damagedf("%s is damaged: its %d bytes are over the limit of %d", name, entry.Size, maxBytes)
	}
	data := make([]byte, entry.Size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, lake.Entry{}, fmt.Errorf("read %s: %w", name, err)
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), entry, nil
}

// decodeBounded decodes JSON that has at most maxItems items in its lists and
// maps. Bytes alone do not bound memory: "{}," becomes a whole struct.
func decodeBounded[T any](data []byte, maxItems int, into *T) error {
	if countItems(data, maxItems) > maxItems {
		return fmt.Errorf("it has more than %d entries, far above any real one", maxItems)
	}
	return json.Unmarshal(data, into)
}

// countItems counts the elements of arrays, and the members that objects have
// beyond the fields of any of our structs. It stops soon after limit.
func countItems(data []byte, limit int) int {
	const mostFields = 32
	// For each open bracket, how many more commas are free.
	free, items := []int{0}, 0
	for i := 0; i < len(data) && items <= limit && len(free) <= limit; i++ {
		top := len(free) - 1
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '[':
			free = append(free, 0)
			items++
		case '{':
			free = append(free, mostFields)
		case ']', '}':
			free = free[:max(top, 1)]
		case ',':
			free[top]--
			if free[top] < 0 {
				items++
			}
		}
	}
	return max(items, len(free))
}
