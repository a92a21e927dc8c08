package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/output"
	"github.com/lakearchive/lakearchive/cmd/internal/pipeline"
	"github.com/lakearchive/lakearchive/cmd/internal/report"
	"github.com/lakearchive/lakearchive/cmd/internal/sample"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/internal/redact"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/azure"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/split"
)

func demoCommand() command {
	return command{
		name:    "demo",
		summary: "make a sample lake, and follow a row from its arrival to its expiry",
		about:   "It writes only into a new or empty place, and by default makes itself a\ntemporary folder, which it leaves for you to try other commands on.",
		example: `lakearchive demo
lakearchive demo ./lake
lakearchive demo --lake az://demo`,
		argument:      "DIR",
		flags:         []cli.Flag{lakeFlag(), jsonFlag(), workersFlag()},
		ignoresConfig: true,
		run:           runDemo,
	}
}

type demoResult struct {
	Lake string `json:"lake"`
	// Steps and Account are those of the ledger that the demo follows.
	Steps   []demoStep     `json:"steps"`
	Account entity.Account `json:"account"`
	// Receipt is the name of the HTML file in the lake.
	Receipt        string                  `json:"receipt"`
	Splits         []split.Result          `json:"splits"`
	Consolidations []consolidate.Result    `json:"consolidations"`
	Folders        map[string]entity.Total `json:"folders"`
	lakeResult[pipeline.Status]

	// counted holds the rows that verify found in the files.
	counted entity.Rows
}

func runDemo(ctx context.Context, inv *invocation) error {
	st, location, err := demoPlace(ctx, inv)
	if err != nil {
		return err
	}
	ledgers := sample.Ledgers()
	if err := sample.ExportSchema(ctx, st, ledgers); err != nil {
		return fmt.Errorf("write the sample lake: %w", err)
	}
	lk, err := inv.selectIn(ctx, st)
	if err != nil {
		return err
	}
	result := &demoResult{Lake: azure.Redact(location)}
	if err := (demoTour{lk, ledgers, result}).play(ctx); err != nil {
		return err
	}
	// The tour has changed the manifests, so they are read again.
	if lk, err = inv.selectIn(ctx, st); err != nil {
		return err
	}
	statuses, err := pipeline.Statuses(ctx, lk)
	if err != nil {
		return err
	}
	if result.Folders, err = sumFolders(ctx, st); err != nil {
		return err
	}
	result.lakeResult = newLakeResult(inv, st, statuses, nil)
	inv.out.Result(result, func(out *output.Text) { describeDemo(out, result, ledgers[0].Name) })
	inv.noteUsage(result.Usage)
	return nil
}

// demoPlace returns an empty store.
func demoPlace(ctx context.Context, inv *invocation) (st lake.Store, location string, err error) {
	dir, flagged := inv.flags.Args().First(), inv.flags.String("lake")
	if dir != "" && flagged != os.Getenv(variableFor("lake")[0]) {
		return nil, "", usagef("give either DIR or --lake")
	}
	if location = cmp.Or(dir, flagged); location == "" {
		if location, err = os.MkdirTemp("", "lakearchive-demo-"); err != nil {
			return nil, "", err
		}
	}
	if azure.IsLocation(location) {
		remote, err := inv.openAzure(location)
		if err != nil {
			return nil, "", err
		}
		if err := remote.CreateContainer(ctx); err != nil {
			return nil, "", err
		}
		st = remote
	} else if info, err := os.Stat(location); err == nil && !info.IsDir() {
		return nil, "", usagef("%s is a file; name a new or empty folder", location)
	} else if err != nil && (redact.Text(location) != location || strings.Contains(location, ".core.windows.net")) {
		return nil, "", checkFolder(location) // more likely a mistyped address than a folder to make
	} else {
		st = local.New(location)
	}
	files, folders, err := st.Children(ctx, "")
	if err == nil && len(files)+len(folders) > 0 {
		err = usagef("%s is not empty, and the demo writes only into a new or empty place; nothing was changed", azure.Redact(location))
	}
	return st, location, err
}

// sumFolders counts the files directly in each folder. Our own bookkeeping counts as one folder.
func sumFolders(ctx context.Context, st lake.Reader) (map[string]entity.Total, error) {
	files, err := lake.ListAll(ctx, st, "")
	folders := map[string]entity.Total{}
	for _, file := range files {
		folder := path.Dir(file.Name)
		if top, _, _ := strings.Cut(folder, "/"); strings.HasPrefix(top, "_") {
			folder = top
		}
		total := folders[folder]
		folders[folder] = entity.Total{Files: total.Files + 1, Bytes: total.Bytes + file.Size}
	}
	return folders, err
}

func describeDemo(out *output.Text, result *demoResult, name string) {
	out.Line("A sample ledger, %s, goes through these commands. Watch its entry %d.", name, sample.DeletedEntry)
	out.Gap()
	var rows [][]string
	for _, step := range result.Steps {
		rows = append(rows, []string{step.Command, output.Count(step.Rows.Live), output.Count(step.Rows.Archive), step.Entry, step.Summary})
	}
	out.Table([]string{"Command", "Live", "Archived", fmt.Sprint("Entry ", sample.DeletedEntry), "What happened"}, rows)
	out.Gap()
	report.DescribeAccount(out, result.Account, result.counted)
	out.Gap()
	out.Line("The lake and its %s are in %s. Try next:", result.Receipt, result.Lake)
	for _, command := range []string{"status", "history"} {
		out.Line("  lakearchive %s --lake %s", command, quoteIfSpaced(result.Lake))
	}
}

func quoteIfSpaced(text string) string {
	if strings.Contains(text, " ") {
		return `"` + text + `"`
	}
	return text
}
