package columnar

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/lakearchive/lakearchive/lake"
)

// IsOnlyFooter reports whether e is a Parquet footer without any pages, as a summary of other files is.
func IsOnlyFooter(ctx context.Context, st lake.Reader, e lake.Entry) (bool, error) {
	var end [4 + len(magic)]byte // the footer's length, and the magic
	footerBytes := e.Size - int64(len(magic)+len(end))
	if footerBytes <= 0 {
		return false, nil
	}
	body, _, err := st.Get(ctx, e.Name, e.Version, lake.Range{Offset: e.Size - int64(len(end))})
	if err != nil {
		return false, err
	}
	defer body.Close()
	if _, err := io.ReadFull(body, end[:]); err != nil {
		return false, fmt.Errorf("read %s: %w", e.Name, err)
	}
	return string(end[4:]) == magic && int64(binary.LittleEndian.Uint32(end[:])) == footerBytes, nil
}
