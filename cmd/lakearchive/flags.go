package main

import (
	"encoding"
	"flag"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/lakearchive/lakearchive/cmd/internal/config"
)

const variablePrefix = "LAKEARCHIVE_"

// dropEmptyVariables makes an empty variable count as an unset one. The library
// would take it for --keep-synapse=false, which is remembered.
func dropEmptyVariables() {
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, variablePrefix) && strings.TrimSpace(value) == "" {
			_ = os.Unsetenv(name) // if it stays, it is refused as an empty flag
		}
	}
}

// singleFlag takes one value. The library would keep only the last of several, so it notes them all for checkFlagValues.
type singleFlag struct {
	cli.StringFlag
	given []string
}

func (f *singleFlag) Apply(set *flag.FlagSet) error {
	if err := f.StringFlag.Apply(set); err != nil {
		return err
	}
	parsed := set.Lookup(f.Name)
	parsed.Value = notedValue{Value: parsed.Value, given: &f.given}
	return nil
}

type notedValue struct {
	flag.Value
	given *[]string
}

func (v notedValue) Set(text string) error {
	*v.given = append(*v.given, text)
	return v.Value.Set(text)
}

// checkFlagValues catches --period 2022 --period 2023, and --lake "$UNSET", which would otherwise fall back on the config's lake.
func checkFlagValues(flags *cli.Context) error {
	for _, flag := range flags.Command.Flags {
		name := flag.Names()[0]
		values := flags.StringSlice(name)
		if single, isSingle := flag.(*singleFlag); isSingle && flags.IsSet(name) {
			if len(slices.Compact(single.given)) > 1 {
				return usagef("--%s takes one value, but was given several; nothing was done; give it once", name)
			}
			values = []string{flags.String(name)}
		}
		for _, value := range values {
			if strings.Trim(value, " ,") == "" {
				return usagef("--%s is empty; give it a value or leave it out", name)
			}
			// The library hands a flag the next word, whatever that is.
			if strings.HasPrefix(value, "--") {
				return usagef("--%s has no value: it is followed by %s", name, value)
			}
		}
	}
	return nil
}

func variableFor(flag string) []string {
	return []string{variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))}
}

// textFlag takes a value, which help names after the word in backquotes in usage.
func textFlag(name, usage string) cli.Flag {
	takesPath := strings.Contains(usage, "`FILE`") || strings.Contains(usage, "`LAKE`")
	return &singleFlag{StringFlag: cli.StringFlag{Name: name, Usage: usage, EnvVars: variableFor(name), TakesFile: takesPath}}
}

// typedFlag is a textFlag without a variable, for a value that must not be left over in the environment.
func typedFlag(name, usage string) cli.Flag {
	return &singleFlag{StringFlag: cli.StringFlag{Name: name, Usage: usage}}
}

func rewrittenFlag() cli.Flag {
	return textFlag("rewritten", "`HOW` to take a producer's new files: add (remembered), replace (their partitions), replace-files (of their names) or replace-live (emptied folders)")
}

// partitionLookalikesFlag has no variable, since an answer must not be left over for the next question.
func partitionLookalikesFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:  "lookalikes",
		Usage: "when a run asks about partitions such as k=7 and k=7.0, the `ANSWER` same or different, or KEY=ANSWER; remembered per key; may be repeated",
	}
}

func allowDestroyedFlag() cli.Flag {
	return typedSwitch("allow-destroyed", "take in new files that may hold expired or erased rows")
}

// typedSwitch is a switchFlag without a variable, for a consent that must hold for one run only.
func typedSwitch(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, EnvVars: variableFor(name), DisableDefaultText: true}
}

// listFlag may be given several times.
func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, EnvVars: variableFor(name)}
}

func lakeFlag() cli.Flag {
	return textFlag("lake", "the `LAKE`: a folder, or an abfss://, https:// or az:// address")
}

func configFlag() cli.Flag {
	return textFlag("config", "the config `FILE` (default: "+config.DefaultPath+", if it exists)")
}

func jsonFlag() cli.Flag { return switchFlag("json", "print the result as JSON") }

func dryRunFlag() cli.Flag { return switchFlag("dry-run", "show the plan and write nothing") }

func workersFlag() cli.Flag {
	return textFlag("workers", "work on at most `N` files at once (default: as many as suit the machine and the store)")
}

func entityFlag() cli.Flag { return listFlag("entity", "only the entity `E` (default: all)") }

func pathFlag() cli.Flag {
	return textFlag("path", "the `FOLDER` of a dataset inside the lake, if it is not data/<E>; the first run that writes remembers it")
}

// lakeFlags returns a command's own flags, then those of every command that reads a lake.
func lakeFlags(own ...cli.Flag) []cli.Flag {
	return append(own, lakeFlag(), configFlag(), jsonFlag(), workersFlag())
}

// parseFlag reads a flag's text into value, which stays as it is if the flag is not given.
func (inv *invocation) parseFlag(name string, value encoding.TextUnmarshaler) error {
	text := inv.flags.String(name)
	if text == "" {
		return nil
	}
	if err := value.UnmarshalText([]byte(text)); err != nil {
		return usagef("--%s: %w", name, err)
	}
	return nil
}

// names returns the values of a list flag, each of which may itself be a list
// with commas: a variable has no other way to hold several.
func (inv *invocation) names(flag string) []string {
	var names []string
	for _, value := range inv.flags.StringSlice(flag) {
		for name := range strings.SplitSeq(value, ",") {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
