package azure_test

import (
	"bytes"
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/azuretest"
	"github.com/lakearchive/lakearchive/fixtures/azurite"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
)

const content = "the only copy"

// move stages a file, moves it, and checks the target and its entry.
func (r *rig) move(to lake.Target) {
	r.t.Helper()
	r.moveFrom(r.write("split/_staged", []byte(content)), to)
}

func (r *rig) moveFrom(from lake.Entry, to lake.Target) {
	r.t.Helper()
	moved, err := r.st.Move(r.t.Context(), from, to)
	must(r.t, err)
	r.wantStored(to.Name, []byte(content))
	wantBody(r.t, r.get(to.Name, moved.Version), []byte(content))
	must(r.t, r.st.Delete(r.t.Context(), from.Name, from.Version))
}

func TestLostRepliesOfCopyAndDelete(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.net.Inject(azuretest.Rule{Op: azuretest.Copy, Fault: azuretest.LoseReply}, azuretest.Rule{Op: azuretest.Delete, Fault: azuretest.LoseReply})
	r.move(lake.Target{Name: "data/file"})
	r.wantNames("data/file")
	r.wantCount(azuretest.Copy, 2)
	r.wantCount(azuretest.Delete, 2)
}

func TestPendingCopyOfAKilledRunIsAdopted(t *testing.T) {
	t.Parallel()
	copies := azuretest.NewSlowCopies(t, azurite.Start(t), azuretest.Always)
	r := newRig(t, copies)
	from := r.write("from", []byte(content))
	ctx, kill := context.WithCancel(t.Context())
	r.net.Inject(azuretest.Rule{Op: azuretest.Head, Skip: 3, Fault: azuretest.Before(func() error { kill(); return nil })})
	_, err := r.st.Move(ctx, from, lake.Target{Name: "to"})
	wantErr(t, err, context.Canceled)
	r.wantStored("to", nil)

	copies.SetPolls(8)
	r.reopen(func(*azure.Options) {})
	r.moveFrom(from, lake.Target{Name: "to"})
}

func TestFailedCopyIsRepeated(t *testing.T) {
	t.Parallel()
	copies := azuretest.NewSlowCopies(t, azurite.Start(t), 2)
	copies.FailNext(2)
	r := newRig(t, copies)
	r.move(lake.Target{Name: "to"})
	r.wantCount(azuretest.Copy, 3)
}

func TestCopyThatStaysPendingLeavesNoEmptyFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, azuretest.NewSlowCopies(t, azurite.Start(t), azuretest.Always))
	from := r.write("from", []byte(content))
	r.reopen(func(o *azure.Options) { o.CopyTimeout = 20 * time.Millisecond })
	_, err := r.st.Move(t.Context(), from, lake.Target{Name: "to"})
	wantMessage(t, err, "the source is intact")
	r.wantNames("from")
	r.wantStored("from", []byte(content))
}

func TestCopyWithASASClearsItsSourceRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.location += "?" + r.server.SAS(t, r.location, "rcwdl")
	r.reopen(func(*azure.Options) {})
	r.net.Inject(azuretest.Rule{Op: azuretest.SetHeaders, Fault: azuretest.LoseReply})
	r.move(lake.Target{Name: "to"})
	r.wantFired()
}

func TestHierarchicalAccountRenames(t *testing.T) {
	t.Parallel()
	refused := azuretest.Status(http.StatusForbidden, "AuthorizationPermissionMismatch")
	for name, c := range map[string]struct {
		rule            azuretest.Rule
		renames, copies int
	}{
		"into a new directory": {azuretest.Rule{}, 3, 0},
		"lost reply":           {azuretest.Rule{Op: azuretest.Rename, Skip: 1, Fault: azuretest.LoseReply}, 4, 0},
		"lost reply of mkdir":  {azuretest.Rule{Op: azuretest.MakeFolder, Fault: azuretest.LoseReply}, 3, 0},
		"refused in passing":   {azuretest.Rule{Op: azuretest.Rename, Fault: azuretest.Status(http.StatusConflict, "DestinationPathIsBeingDeleted")}, 4, 0},
		"busy for a while":     {azuretest.Rule{Op: azuretest.Rename, Times: 10, Fault: azuretest.Status(http.StatusServiceUnavailable, "ServerBusy")}, 13, 0},
		"one file refused":     {azuretest.Rule{Op: azuretest.Rename, Times: 3, Fault: azuretest.Status(http.StatusBadRequest, "InvalidInput")}, 4, 1},
		"Blob API only":        {azuretest.Rule{Op: azuretest.Rename, Fault: refused}, 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, azuretest.NewHierarchy(t, azurite.Start(t)))
			r.net.Inject(c.rule)
			r.write("manifest", nil)
			r.wantNames("manifest")
			r.move(lake.Target{Name: "data/E/a"})
			r.move(lake.Target{Name: "data/E/b"})
			r.wantNames("data/E/a", "data/E/b", "manifest")
			r.wantCount(azuretest.Rename, c.renames)
			r.wantCount(azuretest.Copy, c.copies)
			r.wantCount(azuretest.AccountInfo, 0) // the listing has shown the kind
		})
	}
}

func TestNamesThatTheSDKWouldBendAreCopied(t *testing.T) {
	t.Parallel()
	r := newRig(t, azuretest.NewHierarchy(t, azurite.Start(t)))
	names := []string{"a.blob.parquet", "b?c", "d "}
	for _, name := range names {
		r.move(lake.Target{Name: name})
	}
	r.wantNames(names...)
}

func TestTierIsSetOnThePublishedFile(t *testing.T) {
	t.Parallel()
	for _, standIn := range []http.RoundTripper{nil, azuretest.NewHierarchy(t, azurite.Start(t))} {
		r := newRig(t, standIn)
		r.move(lake.Target{Name: "Cool", Tier: lake.Cool})
		r.move(lake.Target{Name: "Hot"})
		_, err := lake.WriteFile(t.Context(), r.st, lake.Target{Name: "Cold", Tier: lake.Cold}, nil)
		must(t, err)
		for _, want := range []string{"Cool", "Hot", "Cold"} {
			if got := *r.properties(want).AccessTier; got != want {
				t.Errorf("got tier %s, want %s", got, want)
			}
		}
		_, err = lake.WriteFile(t.Context(), r.st, lake.Target{Name: "offline", Tier: "Archive"}, nil)
		wantMessage(t, err, "the Archive tier is offline")
	}
}

func TestSetTierKeepsTheVersion(t *testing.T) {
	t.Parallel()
	for want, standIn := range map[lake.Tier]http.RoundTripper{lake.Cold: nil, lake.DefaultTier: azuretest.WithoutTiers(nil)} {
		r := newRig(t, standIn)
		written, err := lake.WriteFile(t.Context(), r.st, lake.Target{Name: "a"}, []byte("rows"))
		must(t, err)
		must(t, r.st.SetTier(t.Context(), "a", lake.Cold))
		listed, err := lake.ListAll(t.Context(), r.st, "")
		must(t, err)
		if listed[0].Tier != want || listed[0].Version != written.Version {
			t.Errorf("wrote %+v, and listed %+v", written, listed[0])
		}
	}
}

func TestPremiumAccountGetsNoTier(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.net.Inject(azuretest.Rule{Op: azuretest.AccountInfo, Fault: func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil {
			resp.Header.Set("x-ms-sku-name", "Premium_LRS")
		}
		return resp, err
	}})
	r.move(lake.Target{Name: "to", Tier: lake.Cool})
	if got := *r.properties("to").AccessTier; got != "Hot" {
		t.Fatalf("got tier %s", got)
	}
}

func TestAnAccountThatRefusesTheTierUnannouncedGetsOneWarning(t *testing.T) {
	t.Parallel()
	for _, standIn := range []http.RoundTripper{nil, azuretest.NewHierarchy(t, azurite.Start(t))} {
		for name, write := range map[string]func(*rig, lake.Target){
			"move":          (*rig).move,
			"put":           func(r *rig, to lake.Target) { r.put(to, 10) },
			"put in blocks": func(r *rig, to lake.Target) { r.put(to, 5*mib) },
		} {
			r := newRig(t, azuretest.WithoutTiers(standIn))
			warnings := 0
			r.reopen(func(o *azure.Options) { o.Warn = func(string) { warnings++ } })
			r.write("archive/_first", nil)
			r.wantNames("archive/_first") // the listing tells the kind of account
			write(r, lake.Target{Name: "archive/a", Tier: lake.Cool})
			write(r, lake.Target{Name: "archive/b", Tier: lake.Cool})
			r.wantNames("archive/_first", "archive/a", "archive/b")
			if warnings != 1 {
				t.Errorf("%s: got %d warnings", name, warnings)
			}
		}
	}
}

func (r *rig) put(to lake.Target, size int) {
	r.t.Helper()
	data := bytes.Repeat([]byte("x"), size)
	_, err := lake.WriteFile(r.t.Context(), r.st, to, data)
	must(r.t, err)
	r.wantStored(to.Name, data)
}

func TestAFileThatMustBeCopiedIsNotMadeCoolFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, azuretest.NewHierarchy(t, azurite.Start(t)))
	closed := azuretest.Status(http.StatusForbidden, "AuthorizationFailure")
	r.net.Inject(azuretest.Rule{Op: azuretest.MakeFolder, Fault: closed}, azuretest.Rule{Op: azuretest.Rename, Fault: closed})
	from := r.write("split/_staged", []byte(content))
	_, err := r.st.Move(t.Context(), from, lake.Target{Name: "archive/a", Tier: lake.Cool})
	must(t, err)
	if source, target := *r.properties(from.Name).AccessTier, *r.properties("archive/a").AccessTier; source != "Hot" || target != "Cool" {
		t.Errorf("the source is %s and the target %s", source, target)
	}
}
