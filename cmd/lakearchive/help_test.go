package main

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// eachCommand visits the commands that can be run, by their full names.
func eachCommand(parent string, list []command, visit func(name string, c command)) {
	for _, c := range list {
		name := strings.TrimSpace(parent + " " + c.name)
		if c.run != nil {
			visit(name, c)
		}
		eachCommand(name, c.subcommands, visit)
	}
}

func flagsIn(text string) []string { return regexp.MustCompile(`--[a-z-]+`).FindAllString(text, -1) }

func wordsAfter(name string) []string {
	all := completions("", commands(), nil)
	if i := slices.IndexFunc(all, func(c completion) bool { return c.command == name }); i >= 0 {
		return all[i].words
	}
	return nil
}

func TestHelpGivesEveryCommandAnExample(t *testing.T) {
	eachCommand("", commands(), func(name string, c command) {
		var help bytes.Buffer
		code := process{stdout: &help, stderr: &help, now: time.Now}.main(strings.Fields("lakearchive " + name + " --help"))
		_, example, _ := strings.Cut(help.String(), "\nExample:\n")
		if code != exitDone || !strings.Contains(example, "lakearchive "+name) {
			t.Errorf("%s --help exits with %d and shows:\n%s", name, code, &help)
		}
		for _, flag := range flagsIn(example) {
			if !slices.Contains(wordsAfter(name), flag) {
				t.Errorf("the example of %s uses %s, which it does not have", name, flag)
			}
		}
		for _, flag := range c.flags {
			mustBeTyped := slices.Contains([]string{"find", "expire", "erase"}, name) && slices.Contains([]string{"where", "before", "yes", "every-row", "columns"}, flag.Names()[0]) ||
				slices.Contains([]string{"accept-loss", "allow-destroyed", "lookalikes", "backdated", "missing", "allow-late", "new-names"}, flag.Names()[0]) || name == "sql restore" && flag.Names()[0] == "where"
			if variable := variableFor(flag.Names()[0])[0]; !mustBeTyped && !strings.Contains(help.String(), variable) {
				t.Errorf("%s has no variable %s", name, variable)
			}
		}
	})
}

func TestTheManualListsEveryLakeCommandAndFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	eachCommand("", commands(), func(name string, _ command) {
		if strings.HasPrefix(name, "sql ") {
			return
		}
		if !bytes.Contains(page, []byte("`"+name)) {
			t.Errorf("the command %s is missing", name)
		}
		for _, flag := range wordsAfter(name) {
			if !slices.Contains(flagsIn(string(page)), flag) {
				t.Errorf("%s %s is missing", name, flag)
			}
		}
	})
}
