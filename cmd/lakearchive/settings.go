package main

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// writingFlags returns a command's own flags, then those of every command that writes data.
func writingFlags(own ...cli.Flag) []cli.Flag {
	return lakeFlags(append(own, keepSynapseFlag(), archiveTierFlag(), dryRunFlag())...)
}

func keepSynapseFlag() cli.Flag {
	return switchFlag("keep-synapse", "leave the entity in the deltas manifest (remembered; =false undoes it)")
}

func archiveTierFlag() cli.Flag {
	return textFlag("archive-tier", "keep archived files in Azure's cool, cold or hot `TIER` (remembered)")
}

// checkRunSettings checks the settings of run and schedule before any job starts. They
// refuse the variables of the delete window: to ignore one would apply the purges that
// it was to hold off, and to heed it would give master data a window too.
func (inv *invocation) checkRunSettings() error {
	for _, flag := range []string{"delete-window", "delete-window-column"} {
		if name := variableFor(flag)[0]; inv.hasLake() && os.Getenv(name) != "" {
			return usagef("%s is set, but %s takes no such variable; nothing was done; give each ledger its %s in the config, and unset the variable",
				name, inv.flags.Command.Name, strings.ReplaceAll(flag, "-", "_"))
		}
	}
	_, err := inv.flagSettings()
	return err
}

// flagSettings reads whichever of the settings the command has flags for.
func (inv *invocation) flagSettings() (config.Entity, error) {
	given := config.Entity{DateColumn: inv.flags.String("date-column")}
	given.DeleteWindowColumn = inv.flags.String("delete-window-column")
	given.KeepDeltas, given.KeepSynapse = inv.optionalSwitch("keep-deltas"), inv.optionalSwitch("keep-synapse")
	if inv.flags.IsSet("settle") {
		given.Settle = new(calendar.Duration)
	}
	if inv.flags.IsSet("keep-versions") {
		given.KeepVersions = new(config.KeepVersions)
	}
	if inv.flags.IsSet("delete-window") {
		given.DeleteWindow = new(config.Window)
	}
	var guardErr error
	given.Where, guardErr = parseGuards(inv.flags.StringSlice("where"))
	return given, errors.Join(
		inv.parseFlag("rewritten", &given.Rewritten),
		inv.parseFlag("path", &given.Path),
		inv.parseFlag("before", &given.Before),
		inv.parseFlag("time-zone", &given.TimeZone),
		inv.parseFlag("archive-tier", &given.ArchiveTier),
		inv.parseFlag("settle", given.Settle),
		inv.parseFlag("keep-versions", given.KeepVersions),
		inv.parseFlag("delete-window", given.DeleteWindow),
		guardErr,
	)
}

func (inv *invocation) optionalSwitch(name string) *bool {
	if !inv.flags.IsSet(name) {
		return nil
	}
	return new(inv.flags.Bool(name))
}

// parseGuards takes one guard per line, which is how a variable holds several.
func parseGuards(values []string) ([]rule.Guard, error) {
	if len(values) == 1 && strings.EqualFold(values[0], "none") {
		return []rule.Guard{}, nil
	}
	var guards []rule.Guard
	for _, value := range values {
		for line := range strings.SplitSeq(value, "\n") {
			guard, err := rule.ParseGuard(strings.TrimSpace(line))
			if err != nil {
				return nil, usagef("--where: %w", err)
			}
			guards = append(guards, guard)
		}
	}
	return guards, nil
}
