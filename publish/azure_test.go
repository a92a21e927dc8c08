package publish_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/azurite"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
)

func TestOnAzurite(t *testing.T) {
	t.Parallel()
	server := azurite.Start(t)
	l := ledgerIn(t, server.Open(t, server.NewLake(t), azure.Options{}))
	l.opts.ArchiveTier = lake.Cool
	l.split()
	l.publish()
	l.change(1)
	l.runSynapse()
	l.repair()
	_, err := l.checkIn(t.Context(), l.st)
	must(t, err)
	must(t, l.forgetIn(t.Context(), l.st))
	l.wantSound(t, l.st)
	wantOnlyNewestFiles(t, l.st)
	for _, e := range laketest.List(t, l.st, folder+"/") {
		if (e.Tier == lake.Cool) != strings.Contains(e.Name, "=archive/") {
			t.Errorf("%s is in the tier %q", e.Name, e.Tier)
		}
	}
}
