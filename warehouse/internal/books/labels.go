package books

import (
	"context"
	"encoding/json"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

// labelsRow goes by the table's id, so it lapses with a dump and reload, which gives the labels other ids too.
func (b Books) labelsRow(t *conn.Table) Answer { return Answer{b, conn.OwnName("labels", t.ID)} }

// Labels returns, by id, the enum labels that a table had when a run last looked, if any.
func (b Books) Labels(ctx context.Context, t *conn.Table) (labels map[string]string, err error) {
	stored, err := b.labelsRow(t).Read(ctx)
	if err != nil || !stored.IsGiven {
		return nil, err
	}
	err = json.Unmarshal([]byte(stored.Value), &labels)
	return labels, conn.Wrap(err, "read the labels of "+t.Name.String()+" in "+table("layouts").String())
}

// SetLabels returns the statements that replace them.
func (b Books) SetLabels(t *conn.Table, labels map[string]string) []string {
	text, _ := json.Marshal(labels) // it holds only strings
	return b.labelsRow(t).give(conn.Bind(string(text)))
}
